"""Pointers and bytes as terms.

A pointer is its address, the block that it may access, and a tag that names the parameter it is based on. Block
numbers with the top bit set are the function's own allocations; all others come from outside.
"""

from typing import NamedTuple

from bitwuzla import Kind

from burnish.smt.solver import Term
from burnish.verify.encoding.folding import FoldingTerms

BLOCK_BITS = 16
TAG_BITS = 8
PROVENANCE_BITS = BLOCK_BITS + TAG_BITS

#: The block of null, and of any pointer that may access nothing.
NO_BLOCK = 0
#: Not a block: it marks a byte of memory that was written as a number.
NUMBER = 1
FIRST_GLOBAL = 2
FIRST_ANONYMOUS = 0x2000
#: Globals whose contents are known.
FIRST_CONSTANT = 0x4000
FIRST_LOCAL = 0x8000
#: Allocations that only loads and stores reach. They live in a memory of their own, which is never compared.
FIRST_PRIVATE = 0xC000
#: Among the origins of a block: any block from outside.
OUTSIDE = -1

#: The tag of a pointer that outside code made, which may be based on any parameter.
UNSURE = 0xFF


class Pointer(NamedTuple):
    tag: Term
    block: Term
    address: Term


class Byte(NamedTuple):
    data: Term
    provenance: Term
    poison: Term
    uninitialised: Term


class Pointers:
    def __init__(self, alg: FoldingTerms, address_bits: int) -> None:
        self.alg = alg
        self.address_bits = address_bits
        self.bits = address_bits + PROVENANCE_BITS
        self.no_provenance = alg.const(NO_BLOCK, PROVENANCE_BITS)
        self.number = alg.const(NUMBER, PROVENANCE_BITS)
        self.uninitialised = Byte(alg.const(0, 8), self.number, alg.false, alg.true)
        self.poison = Byte(alg.const(0, 8), self.number, alg.true, alg.false)
        self._origins: dict[Term, frozenset[int]] = {}

    def block(self, number: int) -> Term:
        return self.alg.const(number, BLOCK_BITS)

    def tag(self, number: int) -> Term:
        return self.alg.const(number, TAG_BITS)

    def to(self, block: int, address: Term) -> Pointer:
        return Pointer(self.tag(0), self.block(block), address)

    def pack(self, pointer: Pointer) -> Term:
        """A pointer as one lane."""
        return self.alg.concat(self.provenance(pointer), pointer.address)

    def provenance(self, pointer: Pointer) -> Term:
        return self.alg.concat(pointer.tag, pointer.block)

    def unpack(self, lane: Term) -> Pointer:
        provenance = self.alg.field(lane, self.address_bits, PROVENANCE_BITS)
        return self.with_provenance(provenance, self.address(lane))

    def address(self, lane: Term) -> Term:
        return self.alg.field(lane, 0, self.address_bits)

    def with_provenance(self, provenance: Term, address: Term) -> Pointer:
        field = self.alg.field
        return Pointer(field(provenance, BLOCK_BITS, TAG_BITS), field(provenance, 0, BLOCK_BITS), address)

    def origins(self, block: Term) -> frozenset[int]:
        """The blocks that a term may be, as far as its form shows."""
        if block not in self._origins:
            number = self.alg.number(block)
            if block.kind() == Kind.ITE:
                self._origins[block] = self.origins(block[1]) | self.origins(block[2])
            else:
                self._origins[block] = frozenset([OUTSIDE if number is None else number])
        return self._origins[block]

    def locals_of(self, block: Term) -> list[int]:
        return sorted(origin for origin in self.origins(block) if origin >= FIRST_LOCAL)

    def same_block(self, a: Term, b: Term) -> Term:
        first, second = self.origins(a), self.origins(b)
        if first.isdisjoint(second) and not _meets_outside(first, second) and not _meets_outside(second, first):
            return self.alg.false
        return self.alg.eq(a, b)

    def is_case_of(self, case: Term, block: Term) -> bool:
        """Whether `case` is one of the alternatives that the term `block` chooses between."""
        return case == block or (
            block.kind() == Kind.ITE and any(self.is_case_of(case, arm) for arm in block.children()[1:])
        )

    def is_block(self, block: Term, number: int) -> Term:
        return self.same_block(block, self.block(number))

    def is_local(self, block: Term) -> Term:
        return self.alg.any(*(self.is_block(block, number) for number in self.locals_of(block)))

    def choose(self, condition: Term, a: Byte, b: Byte) -> Byte:
        alg = self.alg
        if a is b or condition.is_value():
            return b if condition == alg.false else a
        return Byte(
            alg.ite(condition, a.data, b.data),
            alg.ite(condition, a.provenance, b.provenance),
            alg.branch(condition, a.poison, b.poison),
            alg.branch(condition, a.uninitialised, b.uninitialised),
        )


def _meets_outside(first: frozenset[int], second: frozenset[int]) -> bool:
    return OUTSIDE in first and min(second) < FIRST_LOCAL
