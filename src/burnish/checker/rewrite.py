"""The rewrite rule: the target is the source with some values replaced by new pure instructions.

Each replacement is computed where the old value was, from values that the source has there, and the solver proves
that it refines the old value. Every instruction is monotone in refinement, so by induction along any run each value
of the target refines its twin. A replacement may differ in bits that none of the old value's users read.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from burnish.checker.side_conditions import adds_no_metadata, is_bare, require_one_to_one, same_operation
from burnish.checker.straightline.lifting import Guard, Lifter, OperationView, demanded_bits, guards_at, view_of
from burnish.checker.straightline.prover import DEFAULT_BUDGET, prove
from burnish.checker.witness import Witness, require
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, Instruction, ValueMap, instruction_count
from burnish.ir.types import IntType
from burnish.ir.values import Constant, Value
from burnish.semantics.expressions import OVERFLOW_TESTS, Expr, build
from burnish.semantics.operations import intrinsic_name
from burnish.smt.solver import Budget


@dataclass(frozen=True)
class Replacement:
    #: In the source.
    old: Instruction
    #: In the target: the value that takes over all uses, and the instructions added for it, in their order.
    new: Value
    added: Sequence[Instruction]
    #: The source's instructions that the proof looks inside. All others are opaque.
    through: frozenset[Value]
    guards: Sequence[Guard] = ()


@dataclass(frozen=True)
class Rewrite(Witness):
    rule: ClassVar[str] = "rewrite"

    value_map: ValueMap
    replacements: Sequence[Replacement]
    #: The solver's limit for each query.
    work: int | None = DEFAULT_BUDGET.work

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        originals = self._match(source, target)
        cfg, users = CFG(source), source.users()
        for replacement in self.replacements:
            old = replacement.old
            require(old in cfg.index and view_of(old), "what is replaced is no integer operation that the source runs")
            require(replacement.new.type is old.type, "a replacement has another type than the value that it replaces")
            require(set(replacement.guards) <= set(guards_at(cfg, old)), "a condition is not known where it is used")
            lifter = Lifter(replacement.through | {old})
            goal = lifter.goal(old, replacement.guards, demanded_bits(old, users.get(old, ())))
            proof = prove(goal, _lift_new(replacement, lifter, originals, cfg), Budget(self.work))
            require(proof, f"the replacement for {old!r} is not proved: {proof}")

    def _match(self, source: Function, target: Function) -> dict[Value, Value]:
        """Confirm that all else is unchanged, and give the original of each value that the target has kept."""
        blocks = [self.value_map.block(block) for block in source.blocks]
        require(blocks == target.blocks, "the blocks changed")
        replacements = {replacement.old: replacement for replacement in self.replacements}
        require(len(replacements) == len(self.replacements), "a value is replaced twice")
        present = set(target.instructions())
        require(len(present) == instruction_count(blocks), "an instruction stands twice")
        twins: dict[Value, Value] = dict(zip(source.arguments, target.arguments, strict=True))
        for block, twin_block in zip(source.blocks, blocks, strict=True):
            expected: list[Value] = []
            for instruction in block.instructions:
                expected += replacements[instruction].added if instruction in replacements else ()
                if (twin := self.value_map.value(instruction)) in present:
                    twins[instruction] = twin
                    expected.append(twin)
                else:
                    require(is_pure(instruction), "an instruction that may have an effect was removed")
            require(expected == twin_block.instructions, "instructions were added or moved")
        images = twins | {old: replacement.new for old, replacement in replacements.items()}
        for instruction in source.instructions():
            if instruction in twins:
                self._require_unchanged(instruction, images)
        return {twin: original for original, twin in twins.items()}

    def _require_unchanged(self, instruction: Instruction, images: Mapping[Value, Value]) -> None:
        twin = self.value_map.instruction(instruction)
        operands = [
            operand if isinstance(operand, Constant) else images.get(operand) for operand in instruction.operands
        ]
        targets = [self.value_map.block(block) for block in instruction.targets]
        is_same = same_operation(instruction, twin) and adds_no_metadata(instruction, twin)
        require(is_same and operands == twin.operands and targets == list(twin.targets), f"{instruction!r} changed")


def is_pure(instruction: Instruction) -> bool:
    """Whether it only computes a value, so that it may go once nothing uses that."""
    is_overflow_test = instruction.opcode == "call" and intrinsic_name(instruction) in OVERFLOW_TESTS
    return is_overflow_test or instruction.opcode == "freeze" or view_of(instruction) is not None


def _lift_new(replacement: Replacement, lifter: Lifter, originals: Mapping[Value, Value], cfg: CFG) -> Expr:
    """The replacement, over the source's values."""
    lifted: dict[Value, Expr] = {}

    def operand(value: Value) -> Expr:
        if value in lifted:
            return lifted[value]
        original = value if isinstance(value, Constant) else originals.get(value)
        require(original and cfg.is_available(original, replacement.old), "a value is used where it is not defined")
        require(isinstance(value.type, IntType), "an added instruction is not on integers")
        assert original is not None
        expression = lifter.lift(original)
        require(original not in lifter.inexact, "the replacement uses an instruction whose attributes are not modelled")
        return expression

    for index, instruction in enumerate(replacement.added):
        following = replacement.added[index + 1 :]
        is_used = instruction is replacement.new or any(instruction in user.operands for user in following)
        require(is_used and is_pure(instruction) and is_bare(instruction), "an added instruction is idle or not pure")
        if isinstance(instruction.type, IntType):
            view = view_of(instruction) or OperationView("freeze", frozenset(), instruction.operands)
            is_in_order = instruction.opcode != "extractvalue" or instruction.operands[0] in replacement.added[:index]
            require(is_in_order, "an added instruction takes apart a value that was not added before it")
            node = build(view.name, *map(operand, view.operands), bits=instruction.type.bits, flags=view.flags)
            # Equal expressions are one node, but two freezes of one value may differ.
            require(view.name != "freeze" or node not in lifted.values(), "a value is frozen twice")
            lifted[instruction] = node
        else:
            require(instruction.opcode == "call", "an added instruction is not on integers")
            for argument in instruction.arguments:
                operand(argument)
    return operand(replacement.new)
