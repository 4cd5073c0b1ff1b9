"""The rule of unfolding: the target runs the source's instructions in the source's order, from copies of them.

It covers peeling, versioning, and splitting blocks and edges. The proof is a lock-step simulation in which the
target may also take silent steps: harmless instructions, and branches that choose between copies.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from burnish.ir.cfg import CFG
from burnish.ir.graph import strongly_connected
from burnish.ir.model import Block, Function, Instruction, Mirror
from burnish.ir.values import Value
from burnish.semantics.effects import effects_of
from burnish.verify.checker.matching import (
    INERT_METADATA,
    promises_no_more,
    require_same_interface,
    require_scopes_unused,
    require_well_formed,
    same_operation,
)
from burnish.verify.checker.witness import Witness, require


@dataclass(frozen=True)
class Unfolding(Witness):
    rule = "unfolding"

    #: For each instruction of the target that is a copy, the source's instruction. Phis need no entry.
    origins: Mapping[Instruction, Instruction]

    @classmethod
    def of(cls, whole: Mirror, *clones: Mirror) -> "Unfolding":
        """From the mirror of `Function.copy`, and those of the blocks that were then cloned within the copy."""
        origins = {copy: original for original, copy in whole.values.items()}
        for clone in clones:
            origins |= {copy: origins[original] for original, copy in clone.values.items() if original in origins}
        pairs = origins.items()
        return cls({a: b for a, b in pairs if isinstance(a, Instruction) and isinstance(b, Instruction)})

    def check(self, source: Function, target: Function) -> None:
        require_same_interface(source, target)
        cfg = CFG(target)
        require_well_formed(cfg)
        origins = {item: self.origins[item] for item in cfg.index if item.opcode != "phi" and item in self.origins}
        _require_same_order(source, cfg, origins)
        values = _Correspondence(source, cfg, origins)
        for copy, original in origins.items():
            require(same_operation(original, copy) and promises_no_more(original, copy), "an instruction changed")
            for wanted, given in zip(original.operands, copy.operands, strict=True):
                values.require_holds(wanted, given, copy)
        require_scopes_unused(target, (original for original, copies in values.copies.items() if len(copies) > 1))


def _require_same_order(source: Function, cfg: CFG, origins: Mapping[Instruction, Instruction]) -> None:
    """Each block of the target starts at one point of the source, and follows the source from there."""
    following = {
        a: b for block in source.blocks for a, b in zip(block.instructions, block.instructions[1:], strict=False)
    }

    def first(block: Block) -> Instruction:
        return block.instructions[len(block.phis)]

    starts = {cfg.function.entry: first(source.entry)}
    for block in cfg.order:
        expected = starts[block]
        for instruction in block.instructions:
            if instruction in origins:
                require(origins[instruction] is expected, "an instruction is skipped, repeated or out of order")
                moved = instruction.opcode == "alloca" and (block is cfg.function.entry) != (
                    expected.block is source.entry
                )
                require(not moved, "a stack slot left the entry block")
                expected = following.get(expected, expected)
            else:
                require(_is_silent(instruction), "a new instruction may have an effect")
        copied = block.terminator in origins
        require(not copied or len(expected.targets) == len(block.successors), "a branch changed")
        for index, successor in enumerate(block.successors):
            point = first(expected.targets[index]) if copied else expected
            require(starts.setdefault(successor, point) is point, "a branch leads to the copy of another block")
    idle = {block: None for block in cfg.order if not any(item in origins for item in block.instructions)}
    for cycle in strongly_connected(idle, lambda block: [to for to in block.successors if to in idle]):
        require(
            len(cycle) == 1 and cycle[0] not in cycle[0].successors, "the target may loop where the source does not"
        )


def _is_silent(instruction: Instruction) -> bool:
    if not INERT_METADATA.issuperset(instruction.metadata) and instruction.opcode != "phi":
        return False
    if instruction.opcode == "br":
        # To branch on poison or undef is undefined.
        return all(isinstance(test, Instruction) and test.opcode == "freeze" for test in instruction.operands)
    return effects_of(instruction).is_speculatable


class _Correspondence:
    """Shows that a target value holds a source value at a point, by following both back to their definitions."""

    def __init__(self, source: Function, cfg: CFG, origins: Mapping[Instruction, Instruction]) -> None:
        self._cfg = cfg
        self._origins = origins
        self._arguments: dict[Value, Value] = dict(zip(source.arguments, cfg.function.arguments, strict=True))
        self._shown: set[tuple[Value, Value, Block]] = set()
        self.copies: dict[Instruction, dict[Block, Instruction]] = {}
        for copy, original in origins.items():
            self.copies.setdefault(original, {})[copy.block] = copy

    def require_holds(self, wanted: Value, given: Value, at: Instruction) -> None:
        goals = [(wanted, given, at.block, self._cfg.index[at])]
        while goals:
            goals += self._reduce(*goals.pop())

    def _reduce(self, wanted: Value, given: Value, block: Block, index: int) -> list[tuple[Value, Value, Block, int]]:
        """What must hold earlier for `given` to hold `wanted` just before the instruction at `index`."""
        if not isinstance(wanted, Instruction) and not isinstance(given, Instruction):
            require(self._arguments.get(wanted, wanted) is given, "an instruction has the wrong operand")
            return []
        copies = self.copies.get(wanted, {}) if isinstance(wanted, Instruction) else {}
        if len(copies) == 1 and given in copies.values():
            return []
        # A block holds at most one copy of an instruction. Of that and `given`, the one defined last decides.
        defined = [item for item in (copies.get(block), given) if isinstance(item, Instruction) and item.block is block]
        defined = [item for item in defined if item.opcode != "phi" and self._cfg.index[item] < index]
        if defined:
            last = max(defined, key=self._cfg.index.__getitem__)
            if last is given and last.opcode == "freeze" and last not in self._origins:
                return [(wanted, last.operands[0], block, self._cfg.index[last])]
            require(last is given and self._origins.get(last) is wanted, "an instruction has the wrong operand")
            return []
        if (wanted, given, block) in self._shown:
            return []
        self._shown.add((wanted, given, block))
        require(self._cfg.predecessors[block], "an instruction has the wrong operand")
        return [
            (*self._across(wanted, given, source, edge), source, len(source.instructions))
            for source in self._cfg.predecessors[block]
            for edge, successor in enumerate(source.successors)
            if successor is block
        ]

    def _across(self, wanted: Value, given: Value, source: Block, edge: int) -> tuple[Value, Value]:
        """The two values before the phis on an edge. The source's phis act when the source's own branch is taken."""
        if isinstance(given, Instruction) and given.opcode == "phi" and given.block is source.successors[edge]:
            # A fast-math flag on a phi makes poison, so the source's value must come from a phi that has it too.
            allowed = wanted.flags if isinstance(wanted, Instruction) and wanted.opcode == "phi" else frozenset()
            require(given.flags <= allowed, "a phi gained a flag")
            given = given.incoming(source)
        branch = self._origins.get(source.terminator)
        if (
            branch
            and isinstance(wanted, Instruction)
            and wanted.opcode == "phi"
            and wanted.block is branch.targets[edge]
        ):
            wanted = wanted.incoming(branch.block)
        return wanted, given
