"""The copies that stand for each value of the source, at the place in the hardened function that is being written."""

from dataclasses import dataclass

from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.checks import Checks, is_replicated
from burnish.harden.policy import NONE, Policy
from burnish.ir.model import Block, Instruction
from burnish.ir.redundancy import barrier_input
from burnish.ir.types import I64, PTR
from burnish.ir.values import ConstInt, Value
from burnish.semantics.determinism import is_plain
from burnish.semantics.operations import intrinsic_name


@dataclass(frozen=True, slots=True)
class CopySet:
    copies: Copies
    #: None for a value that has no copies under any policy, such as the address of a stack slot.
    policy: Policy | None
    #: The block of the source in which these copies were made from one, or last put to the vote.
    voted_in: Block | None = None


def is_offset(value: Value) -> bool:
    """A constant step from a pointer. It is computed anew at each use, where it becomes part of the access."""
    return (
        isinstance(value, Instruction)
        and value.opcode == "getelementptr"
        and value.type is PTR
        and all(type(index) is ConstInt for index in value.operands[1:])
    )


def _narrows(left: Value, right: Value) -> bool:
    """Whether LLVM may know that their upper halves are zero, and so compare only the lower."""
    if left is right or left.type is not I64 or not isinstance(right, Instruction):
        return False
    return right.opcode != "load" and barrier_input(right) is None


def _cancels(left: Value, right: Value, block: Block) -> bool:
    """Whether LLVM, comparing them in this block, would compare their operands instead and never compute the right."""
    if left is right or not isinstance(left, Instruction) or not isinstance(right, Instruction):
        return False
    if right.block is not block or left.opcode != right.opcode:
        return False
    if left.opcode in ("ptrtoint", "inttoptr", "bitcast"):
        return _cancels(left.operands[0], right.operands[0], block)
    if left.opcode in ("add", "sub", "xor", "getelementptr"):
        return not set(left.operands).isdisjoint(right.operands)
    if left.opcode == "select":
        # A choice between two constants often becomes a sum.
        return left.operands[1:] == right.operands[1:]
    return intrinsic_name(left) in ("fshl", "fshr")


class CopyTable:
    def __init__(self, out: RedundancyBuilder, checks: Checks, origins: dict[Instruction, Instruction]) -> None:
        self._out, self._checks, self._origins = out, checks, origins
        self.entries: dict[Value, CopySet] = {}
        #: For each constant offset, the pointer that its chain starts from.
        self.bases: dict[Value, Value] = {}
        self._overwritten: list[tuple[Value, CopySet]] = []

    def define(self, value: Value, copies: Copies, policy: Policy, voted_in: Block | None = None) -> None:
        self.entries[value] = CopySet(copies, policy if policy is NONE or is_replicated(copies) else None, voted_in)

    def define_offset(self, offset: Instruction, pointer: Value) -> None:
        self.bases[offset] = self.bases.get(pointer, pointer)

    def copies(self, value: Value, policy: Policy) -> Copies:
        """As many as the policy runs. Copies made under another policy are settled by that one first."""
        entry = self.entries.get(value)
        if entry is None:
            return self._offset(value, policy) if value in self.bases else (value,) * policy.copies
        if entry.policy is policy:
            return entry.copies
        if entry.policy is None or not is_plain(value.type):
            return (entry.copies[0],) * policy.copies
        return self._out.fork(self._checks.settle(entry.policy, [entry.copies])[0], policy.copies)

    def outgoing(self, value: Value, policy: Policy) -> Copies:
        """The copies of a value that is about to leave them, in a form of which LLVM cannot shorten the check."""
        first, *others = copies = self.copies(value, policy)
        if not others:
            return copies
        narrows = self._out.machine.word_bits == I64.bits and _narrows(first, others[0])
        if not narrows and not _cancels(first, others[0], self._out.block):
            return copies
        return [*self._out.sealed(copies[: policy.quorum]), *copies[policy.quorum :]]

    def first(self, value: Value) -> Value:
        """The first copy, unchecked."""
        if value in self.bases:
            assert isinstance(value, Instruction)
            return self._step(value, self.first(value.operands[0]))
        entry = self.entries.get(value)
        return entry.copies[0] if entry else value

    def offset_from(self, base: Value, pointer: Value) -> Value:
        """The address `pointer`, given a value for the start of its chain of offsets."""
        if pointer not in self.bases:
            return base
        assert isinstance(pointer, Instruction)
        return self._step(pointer, self.offset_from(base, pointer.operands[0]))

    def _offset(self, offset: Value, policy: Policy) -> Copies:
        bases = self.copies(self.bases[offset], policy)
        if not is_replicated(bases):
            return (self.offset_from(bases[0], offset),) * len(bases)
        return [self.offset_from(base, offset) for base in bases]

    def _step(self, offset: Instruction, pointer: Value) -> Instruction:
        step = Instruction("getelementptr", PTR, [pointer, *offset.operands[1:]], element_type=offset.element_type)
        self._origins[step] = offset
        return self._out.insert(step)

    def replace(self, value: Value, entry: CopySet) -> None:
        """Use other copies in the code that the current block dominates."""
        self._overwritten.append((value, self.entries[value]))
        self.entries[value] = entry

    @property
    def depth(self) -> int:
        return len(self._overwritten)

    def restore(self, depth: int) -> None:
        while len(self._overwritten) > depth:
            value, entry = self._overwritten.pop()
            self.entries[value] = entry
