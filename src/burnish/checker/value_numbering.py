"""Value numbering of a hardened function: the term that each value equals when there is no fault.

A term is a value of the source, a constant, or something derived from one. Two values with the same term are equal,
unless one is in `other_nan`: it may then hold another NaN than the source's value does.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from burnish.checker.carried_copies import can_be_carried
from burnish.checker.witness import Rejected, require
from burnish.ir.model import Instruction
from burnish.ir.redundancy import HEAP_TAG, barrier_input, is_fence
from burnish.ir.types import I8, PTR, IntType, shaped_like
from burnish.ir.values import FALSE, TRUE, Constant, ConstInt, Symbol, Value, const_int, zero
from burnish.semantics.determinism import VOLATILE, defined, holds_float

Term = Hashable

_HARMLESS = frozenset(["icmp", "fcmp", "and", "or", "xor", "bitcast", "ptrtoint", "extractvalue", "getelementptr"])
#: Also harmless. With these a pointer finds the region that it lies in.
_ARITHMETIC = frozenset(["sub", "lshr", "select", "sext"])


class Derived(NamedTuple):
    kind: str
    of: Term
    detail: Hashable = None


@dataclass(frozen=True)
class Members:
    """The first members of a struct."""

    terms: tuple[Term, ...]


class Inexact(NamedTuple):
    """It depends on the bits of a float, so two values with this term need not be equal."""

    kind: str
    of: Term


class ValueNumbering:
    def __init__(self) -> None:
        #: A value without an entry is its own term: a constant, or something that equals nothing in the source.
        self.terms: dict[Value, Term] = {}
        self.other_nan: set[Value] = set()
        #: Results that may be undef or poison. They may be passed on as in the source, or frozen, but not copied.
        self.maybe_undefined: set[Value] = set()
        self._frozen: set[Term] = set()
        #: For each comparison with the heap's tag, the term of that.
        self._tags: dict[Instruction, Term] = {}
        self._slots: dict[Value, tuple[Instruction, Value] | None] = {}

    def term(self, value: Value) -> Term:
        return self.terms.get(value, value)

    def pass_on(self, old: Value, new: Value) -> None:
        self.terms[new] = self.terms.get(old, old)
        if old in self.other_nan:
            self.other_nan.add(new)

    def learn(self, instruction: Instruction) -> None:
        """Take in an instruction that the source lacks, which must have no effect and never be undefined."""
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "freeze":
            self._freeze(instruction)
            return
        if self.maybe_undefined and not self.maybe_undefined.isdisjoint(operands):
            raise Rejected("a value that may be undefined is copied or compared")
        for operand in operands:
            if defined(operand) is not operand:
                raise Rejected("an undefined constant is copied or compared")
        if opcode == "load" and operands[0] is Symbol(PTR, HEAP_TAG) and not instruction.flags:
            self._load_tag(instruction)
        elif opcode in ("alloca", "store", "load"):
            self._use_slot(instruction)
        elif instruction.flags:
            raise Rejected("a check may give poison")
        elif opcode == "call":
            self._barrier(instruction)
        elif tag := self._tags.get(instruction):
            self.terms[instruction] = self._derive(instruction, self.term(operands[0]), tag)
        else:
            self.terms[instruction] = self._derive(instruction, *map(self.term, operands))

    def _load_tag(self, load: Instruction) -> None:
        """The first allocation sets the tag, so it tells only of an address that was known when it was loaded."""
        following = load.block.instructions[load.block.instructions.index(load) + 1]
        require(following.opcode == "icmp" and following.operands[1] is load, "the heap's tag may be out of date")
        self._tags[following] = Derived("tag", load.type)

    def _freeze(self, freeze: Instruction) -> None:
        (value,) = freeze.operands
        term = self.term(value)
        require(
            value in self.maybe_undefined and term not in self._frozen, "two freezes of one value are taken to agree"
        )
        self._frozen.add(term)
        self.pass_on(value, freeze)

    def _barrier(self, call: Instruction) -> None:
        value, site = barrier_input(call), call.site
        if is_fence(call) and site and not set(site.function) - {"nounwind"}:
            return
        if value is None or site is None or site.result or site.arguments[0] or set(site.function) - {"nounwind"}:
            raise Rejected("a call was added")
        self.pass_on(value, call)

    def _use_slot(self, access: Instruction) -> None:
        """A new slot has no term, so the source's instructions cannot be given its address."""
        if access.opcode == "alloca":
            require(not access.operands and access.block is access.block.function.entry, "the stack grows")
            self._slots[access] = None
            return
        slot = access.operands[-1]
        require(slot in self._slots and access.flags == VOLATILE, "an access to memory was added")
        assert isinstance(slot, Instruction)
        type = access.operands[0].type if access.opcode == "store" else access.type
        require(type is slot.element_type and access.align <= slot.align, "a value does not fit its slot")
        if access.opcode == "store":
            self._slots[slot] = access, access.operands[0]
            return
        last = self._slots[slot]
        require(last and last[0].block is access.block, "a slot is read where its content is not known")
        assert last
        self.pass_on(last[1], access)

    def _derive(self, instruction: Instruction, left: Term, right: Term = None, *rest: Term) -> Term:
        """An instruction of which nothing is known is its own term."""
        opcode = instruction.opcode
        is_exact = not any(isinstance(term, Inexact) for term in (left, right, *rest))
        if opcode == "add" and isinstance(left, ConstInt) and isinstance(right, ConstInt):
            return const_int(instruction.type, left.value + right.value)
        if opcode == "insertvalue" and can_be_carried(instruction.operands[1].type):
            known = left.terms if isinstance(left, Members) else ()
            return Members((*known, right)) if instruction.indices == (len(known),) else instruction
        if opcode == "extractvalue" and isinstance(left, Members):
            return left.terms[instruction.indices[0]] if instruction.indices < (len(left.terms),) else instruction
        if opcode in _ARITHMETIC and isinstance(instruction.type, IntType):
            is_total = opcode != "lshr" or (isinstance(right, ConstInt) and right.value < instruction.type.bits)
            require(is_total, "a check may give poison")
            return Derived(opcode, (left, right, *rest), instruction.type) if is_exact else instruction
        if opcode not in _HARMLESS or (opcode == "getelementptr" and instruction.type is not PTR):
            raise Rejected(f"a '{opcode}' was added")
        if not is_exact:
            return _derive_inexact(instruction, left, right) if isinstance(left, Inexact) else instruction
        match opcode:
            case "icmp" | "xor" if left == right and instruction.predicate in ("ne", ""):
                return zero(instruction.type)
            case "xor" if isinstance(right, ConstInt) and right.signed == -1:
                return Derived("complement", left)
            case "icmp" if instruction.predicate in ("eq", "ult"):
                return Derived(instruction.predicate, (left, right))
            case "or" | "and" if left == right:
                return left
            case "and" if left is zero(instruction.type):
                return left
            case "and" if isinstance(right, Constant):
                return Derived("masked", left, right)
            case "bitcast" | "ptrtoint":
                return _conversion(instruction, left)
            case "fcmp" if instruction.predicate == "ord" and left == right:
                return Derived("is a number", left)
            case "extractvalue":
                return Derived("member", left, instruction.indices)
            case "getelementptr" if instruction.element_type is I8:
                return Derived("offset", left, right)
        return instruction

    def decide(self, condition: Value, known: tuple[Term, bool] | None) -> bool | None:
        """The condition's value, if it is constant or is the one that the source has just branched on."""
        term = self.term(condition)
        if known and term == known[0]:
            return known[1]
        return True if term is TRUE else False if term is FALSE else None


def _conversion(cast: Instruction, term: Term) -> Term:
    source = cast.operands[0].type
    if holds_float(source):
        return Inexact("bits", term) if cast.type is shaped_like(source, cast.type.scalar) else cast
    return zero(cast.type) if term is zero(source) else Derived("converted", term, cast.type)


def _derive_inexact(instruction: Instruction, left: Inexact, right: Term) -> Term:
    """Copies of a float differ only in the lanes in which it is a NaN."""
    if instruction.predicate == "ne" and left.kind == "bits" and left == right:
        return Inexact("differs", left.of)
    if instruction.opcode == "and" and left.kind == "differs" and right == Derived("is a number", left.of):
        return zero(instruction.type)
    return instruction
