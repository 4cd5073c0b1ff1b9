"""The rule of separation, for alias versioning: behind run-time alias checks, the target adds alias scopes.

The source enters the nest on a `freeze poison`, so the target may put any test in its place. The checker bounds each
group's addresses itself, and requires the test to contain every condition of those bounds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.access_ranges import WIDE, AccessRanges, Expression, Formula
from burnish.checker.side_conditions import is_bare, require_kept, require_one_to_one, require_well_formed
from burnish.checker.witness import Rejected, Witness, require
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import SCOPE_DECLARATION, SCOPE_METADATA, declared_scopes, mentions_scopes
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.types import I1, I64, PTR
from burnish.ir.values import ConstInt, Poison, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name, operands_of


@dataclass(frozen=True)
class AliasVersioning(Witness):
    rule = "separation"

    value_map: ValueMap
    #: In the source: the nest's header, and for each new alias scope the loads and stores that belong to it.
    header: Block
    groups: Mapping[str, Sequence[Instruction]]
    #: The scopes whose accesses never meet, in the order of the guard's tests.
    apart: Sequence[tuple[str, str]]

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        require_well_formed(CFG(target))
        require(list(map(self.value_map.block, source.blocks)) == target.blocks, "the blocks do not correspond")
        cfg = CFG(source)
        nest = cfg.loop_of.get(self.header)
        if nest is None or nest.header is not self.header:
            raise Rejected("there is no such loop")
        preheader, choice = _entrance(cfg, nest)
        self._require_rest_kept(source, preheader, choice)
        self._require_scopes(source, nest, preheader)
        try:
            needed = guard_conditions(AccessRanges(cfg, nest), self.groups, self.apart)
        except Unsupported as error:
            raise Rejected(f"the addresses have no bound: {error}") from None
        originals = {copy: original for original, copy in self.value_map.values.items()}
        tested = _Guard(originals).conjuncts(self.value_map.instruction(choice).operands[0])
        require(set(needed) <= set(tested), "the guard lacks a condition")

    def _require_rest_kept(self, source: Function, preheader: Block, choice: Instruction) -> None:
        copies = set(self.value_map.values.values())
        scoped = {access for group in self.groups.values() for access in group}
        for block in source.blocks:
            kept = [item for item in self.value_map.block(block).instructions if item in copies]
            require(
                list(map(self.value_map.value, block.instructions)) == kept, "an instruction is missing or out of order"
            )
            for item in self.value_map.block(block).instructions:
                is_declaration = block is preheader and item.callee == SCOPE_DECLARATION and is_bare(item)
                is_guard = block is choice.block and item.opcode != "phi" and _is_harmless(item)
                require(item in copies or is_declaration or is_guard, "new code may have an effect")
            for item, copy in zip(block.instructions, kept, strict=True):
                bare = copy.copy()
                if item in scoped:
                    bare.metadata = {kind: node for kind, node in copy.metadata.items() if kind not in SCOPE_METADATA}
                if item is choice:
                    bare.operands = item.operands
                require_kept(item, bare, self.value_map.value, self.value_map.block)

    def _require_scopes(self, source: Function, nest: Loop, preheader: Block) -> None:
        """The scopes are new and start anew with each run of the nest, and no access claims more than is tested."""
        scopes, metadata = set(self.groups), source.module.metadata
        is_old = scopes & declared_scopes(source.instructions()) or any(
            mentions_scopes(i, scopes) for i in source.instructions()
        )
        is_declared = declared_scopes(self.value_map.block(preheader).instructions) - declared_scopes(
            preheader.instructions
        )
        is_distinct = all(metadata[scope].distinct for scope in is_declared)
        require(not is_old and is_declared == scopes and is_distinct, "the alias scopes are not the nest's own")
        for scope, group in self.groups.items():
            others = {second for pair in self.apart for first, second in (pair, pair[::-1]) if first == scope}
            for access in group:
                require(access.opcode in ("load", "store") and access.block in nest, "a scope holds a foreign access")
                given = self.value_map.instruction(access).metadata
                own, excluded = (
                    set(metadata[given[kind]].items) if kind in given else set() for kind in SCOPE_METADATA
                )
                require(own == {scope} and excluded <= others, "an access claims more than the guard tests")


def guard_conditions(
    ranges: AccessRanges, groups: Mapping[str, Sequence[Instruction]], apart: Sequence[tuple[str, str]]
) -> list[Expression]:
    spans = {scope: ranges.bytes_of(group) for scope, group in groups.items()}
    return [*ranges.conditions, *(spans[first].is_apart_from(spans[second]) for first, second in apart)]


def _entrance(cfg: CFG, nest: Loop) -> tuple[Block, Instruction]:
    """The preheader, and the free choice whose true edge is the only way there."""
    entries = cfg.entries(nest)
    require(len(entries) == 1 and len(cfg.predecessors[entries[0]]) == 1, "the nest has another entry")
    branch = cfg.predecessors[entries[0]][0].terminator
    choice = branch.operands[0] if branch.opcode == "br" and branch.operands else None
    if not isinstance(choice, Instruction) or choice.opcode != "freeze" or not isinstance(choice.operands[0], Poison):
        raise Rejected("the nest is not entered by a free choice")
    require(choice.block is branch.block and branch.targets[1] is not entries[0], "the nest has another entry")
    return entries[0], choice


def _is_harmless(instruction: Instruction) -> bool:
    is_extreme = intrinsic_name(instruction) in ("smin", "smax") and instruction.opcode == "call"
    return not instruction.flags and is_bare(instruction) and (is_extreme or effects_of(instruction).is_speculatable)


class _Guard:
    """Reads the target's new instructions back into expressions over the source's values."""

    def __init__(self, originals: Mapping[Value, Value]) -> None:
        self._originals = originals
        self._read: dict[Value, Expression] = {}
        self._freezes: dict[Value, Instruction] = {}

    def conjuncts(self, test: Value) -> list[Expression]:
        found = []
        while self._new(test).opcode == "and":
            test, last = self._new(test).operands
            found.append(self._expression(last))
        return [*found, self._expression(test)]

    def _new(self, value: Value) -> Instruction:
        if not isinstance(value, Instruction) or value in self._originals:
            raise Rejected("the guard is not made of new instructions")
        return value

    def _expression(self, value: Value) -> Expression:
        if isinstance(value, ConstInt) and value.type is WIDE:
            return value.signed
        if value not in self._read:
            instruction = self._new(value)
            require(value.type in (WIDE, I1), "the guard computes in too few bits")
            self._read[value] = self._leaf(instruction) if instruction.opcode == "sext" else self._formula(instruction)
        return self._read[value]

    def _formula(self, instruction: Instruction) -> Formula:
        operands = operands_of(instruction)
        require(len(operands) == 2, "the guard has a strange instruction")
        operator = instruction.predicate or intrinsic_name(instruction) or instruction.opcode
        return Formula(operator, self._expression(operands[0]), self._expression(operands[1]))

    def _leaf(self, extension: Instruction) -> Value:
        """A value of the source, frozen so that one poison input cannot decide the whole guard."""
        frozen = self._new(extension.operands[0])
        if frozen.opcode == "ptrtoint":
            require(frozen.type is I64 and frozen.operands[0].type is PTR, "the guard computes in too few bits")
            frozen = self._new(frozen.operands[0])
        require(frozen.opcode == "freeze", "the guard may read poison")
        require(self._freezes.setdefault(frozen.operands[0], frozen) is frozen, "an input of the guard is frozen twice")
        return self._originals.get(frozen.operands[0], frozen.operands[0])
