"""The rule of unfolding, for cloned code: the target runs copies of the source's instructions in the source's order.

It covers peeling, versioning, and splitting blocks and edges. The proof is a lock-step simulation in which the
target may also take silent steps: harmless instructions, and branches that choose between copies. Behind a new
branch on `x == c`, the constant may stand for the value, which covers specialisation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from burnish.checker.side_conditions import (
    adds_no_metadata,
    is_bare,
    labelled_blocks,
    require_same_interface,
    require_scopes_unused,
    require_well_formed,
    same_operation,
)
from burnish.checker.witness import Witness, require
from burnish.ir.cfg import CFG
from burnish.ir.clone import copying_obstacle
from burnish.ir.graph import strongly_connected
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.values import ConstInt, Symbol, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import basic_operation_of


@dataclass(frozen=True)
class Cloning(Witness):
    rule = "unfolding"

    #: For each instruction of the target that is a copy, the source's instruction. Phis need no entry.
    origins: Mapping[Instruction, Instruction]

    @classmethod
    def of(cls, whole: ValueMap, *clones: ValueMap) -> "Cloning":
        """From the value map of `Function.copy`, and those of the blocks that were then cloned within the copy."""
        origins = {copy: original for original, copy in whole.values.items()}
        for clone in clones:
            origins |= {copy: origins[original] for original, copy in clone.values.items() if original in origins}
        pairs = origins.items()
        return cls({a: b for a, b in pairs if isinstance(a, Instruction) and isinstance(b, Instruction)})

    def check(self, source: Function, target: Function) -> None:
        require_same_interface(source, target)
        require(not labelled_blocks(source), "a label whose address is taken may have moved")
        cfg = CFG(target)
        require_well_formed(cfg)
        origins = _copies_in(cfg, self.origins)
        _require_same_order(source, cfg, origins)
        values = _Correspondence(source, cfg, self.origins)
        for copy, original in origins.items():
            require(same_operation(original, copy) and adds_no_metadata(original, copy), "an instruction changed")
            values.require_operands(original, copy)
        multiplied = [original for original, copies in values.copies.items() if len(copies) > 1]
        obstacle = next(filter(None, map(copying_obstacle, multiplied)), None)
        require(obstacle is None, f"there are two copies of {obstacle}")
        require_scopes_unused(target, multiplied)
        _require_loop_metadata_kept(CFG.of(source), cfg, origins)


def _copies_in(cfg: CFG, origins: Mapping[Instruction, Instruction]) -> dict[Instruction, Instruction]:
    return {item: origins[item] for item in cfg.index if item.opcode != "phi" and item in origins}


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


def _require_loop_metadata_kept(source: CFG, cfg: CFG, origins: Mapping[Instruction, Instruction]) -> None:
    """A latch speaks for the loop that it closes, as with `mustprogress`, so its copy may close no larger one."""
    for loop in cfg.loops:
        for branch in (latch.terminator for latch in loop.latches if "llvm.loop" in latch.terminator.metadata):
            runs = {origins[item].block for item in loop.instructions() if item in origins}
            closed = (each for each in source.loops if origins[branch].block in each.latches)
            require(any(runs <= each.blocks.keys() for each in closed), "a loop takes on the metadata of another loop")


def _is_silent(instruction: Instruction) -> bool:
    if not is_bare(instruction) and instruction.opcode != "phi":
        return False
    if instruction.opcode == "br":
        # To branch on poison or undef is undefined.
        return all(isinstance(test, Instruction) and test.opcode == "freeze" for test in instruction.operands)
    # Another callee may have a calling convention, or attributes on its parameters, that make the call undefined.
    return effects_of(instruction).is_speculatable and (
        instruction.site is None or bool(basic_operation_of(instruction))
    )


class _Goal(NamedTuple):
    """`given` holds `wanted` just before the instruction at `place` in `block`."""

    wanted: Value
    given: Value
    block: Block
    place: int
    #: The value is only called, so its address is all that matters and not its provenance.
    is_callee: bool


class _Correspondence:
    """Shows that a target value holds a source value at a point, by following both back to their definitions."""

    def __init__(self, source: Function, cfg: CFG, witness: Mapping[Instruction, Instruction]) -> None:
        self._cfg = cfg
        self._witness = witness
        self._origins = _copies_in(cfg, witness)
        self._arguments: dict[Value, Value] = dict(zip(source.arguments, cfg.function.arguments, strict=True))
        self._shown: set[_Goal] = set()
        self.copies: dict[Instruction, dict[Block, Instruction]] = {}
        for copy, original in self._origins.items():
            self.copies.setdefault(original, {})[copy.block] = copy

    def require_operands(self, original: Instruction, copy: Instruction) -> None:
        goals = [
            _Goal(wanted, given, copy.block, self._cfg.index[copy], index == 0 and copy.site is not None)
            for index, (wanted, given) in enumerate(zip(original.operands, copy.operands, strict=True))
        ]
        while goals:
            goals += self._reduce(goals.pop())

    def _reduce(self, goal: _Goal) -> list[_Goal]:
        """What must hold earlier for `goal` to hold. Round a loop, a goal may rest on itself."""
        wanted, given, block, place, _ = goal
        index = self._cfg.index
        if not isinstance(wanted, Instruction) and self._arguments.get(wanted, wanted) is given:
            return []
        copies = self.copies.get(wanted, {}) if isinstance(wanted, Instruction) else {}
        if len(copies) == 1 and given in copies.values():
            return []
        # A block holds at most one copy of an instruction. Of that and `given`, the one defined last decides.
        defined = [item for item in (copies.get(block), given) if isinstance(item, Instruction) and item.block is block]
        if defined := [item for item in defined if item.opcode != "phi" and index[item] < place]:
            last = max(defined, key=index.__getitem__)
            if last is given and last.opcode == "freeze" and last not in self._origins:
                return [goal._replace(given=last.operands[0], place=index[last])]
            require(last is given and self._origins.get(last) is wanted, "an instruction has the wrong operand")
            return []
        goal = goal._replace(place=0)
        if goal in self._shown:
            return []
        self._shown.add(goal)
        require(self._cfg.predecessors[block], "an instruction has the wrong operand")
        edges = ((source, edge) for source in self._cfg.predecessors[block] for edge in range(len(source.successors)))
        return [self._across(goal, source, edge) for source, edge in edges if source.successors[edge] is block]

    def _across(self, goal: _Goal, source: Block, edge: int) -> _Goal:
        """The goal before the phis on an edge. The source's phis act when the source's own branch is taken."""
        wanted, given = goal.wanted, goal.given
        wanted_phi = wanted if isinstance(wanted, Instruction) and wanted.opcode == "phi" else None
        if isinstance(given, Instruction) and given.opcode == "phi" and given.block is goal.block:
            # A fast-math flag on a phi makes poison, so the source's value must come from a phi that has it too.
            require(not given.flags or (wanted_phi and given.flags <= wanted_phi.flags), "a phi gained a flag")
            given = given.incoming(source)
        branch = self._origins.get(source.terminator)
        if branch and wanted_phi and wanted_phi.block is branch.targets[edge]:
            wanted = wanted_phi.incoming(branch.block)
        if not branch and edge == 0 and (isinstance(given, ConstInt) or (isinstance(given, Symbol) and goal.is_callee)):
            tested = [value for value, constant in _equalities(source) if constant is given]
            given = next((value for value in tested if self._resembles(value, wanted)), given)
        return _Goal(wanted, given, source, len(source.instructions), goal.is_callee)

    def _resembles(self, given: Value, wanted: Value) -> bool:
        """Only a hint as to which goal to try. A loop's phi has taken its first value before the guard of that loop."""
        starts = wanted.operands if isinstance(wanted, Instruction) and wanted.opcode == "phi" else []
        return any(
            self._witness.get(given) is each if isinstance(given, Instruction) else self._arguments.get(each) is given
            for each in (wanted, *starts)
        )


def _equalities(guard: Block) -> list[tuple[Value, Value]]:
    """The `x == c` that hold on a guard's first edge. Where x was poison or undef, c is one thing that it may be."""

    def frozen(value: Value) -> Value | None:
        is_freeze = isinstance(value, Instruction) and value.opcode == "freeze" and value.block is guard
        return value.operands[0] if is_freeze and isinstance(value, Instruction) else None

    pending, found = [frozen(test) for test in guard.terminator.operands], []
    while pending:
        test = pending.pop()
        if isinstance(test, Instruction) and test.opcode == "and" and test.block is guard:
            pending += test.operands
        elif test is None or not isinstance(comparison := frozen(test), Instruction) or comparison.block is not guard:
            return []  # One poison conjunct would let the guard pass whatever the others say.
        elif (comparison.opcode, comparison.predicate, comparison.flags) == ("icmp", "eq", frozenset()):
            found.append((comparison.operands[0], comparison.operands[1]))
    return found
