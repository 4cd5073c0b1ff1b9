"""All that the two sides share: their inputs, the blocks that exist outside them, and what outside calls do.

Each of these is a variable or an uninterpreted function, so a proof holds for all of them.
"""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from burnish.errors import Unsupported
from burnish.ir.model import Function
from burnish.ir.types import PointerType, Type
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import value_attributes_of
from burnish.smt.solver import Term
from burnish.verify.encoding.allocations import Sites
from burnish.verify.encoding.codec import Codec
from burnish.verify.encoding.constants import Constants
from burnish.verify.encoding.contracts import Contract, parameter_tags
from burnish.verify.encoding.folding import FoldingTerms
from burnish.verify.encoding.lifetimes import Frees
from burnish.verify.encoding.memory import Escaped, Sighting, Unknown
from burnish.verify.encoding.pointers import (
    BLOCK_BITS,
    FIRST_CONSTANT,
    NO_BLOCK,
    NUMBER,
    UNSURE,
    Pointer,
    Pointers,
)
from burnish.verify.encoding.state import State
from burnish.verify.encoding.symbols import Symbols
from burnish.verify.encoding.values import TermLanes
from burnish.verify.verdict import Assumptions

Shared = TypeVar("Shared")

EVENT_BITS = 16


class Extent(NamedTuple):
    start: Term
    end: Term

    def holds(self, alg: FoldingTerms, address: Term, size: Term) -> Term:
        """Whether `size` bytes from `address` on lie inside."""
        offset, length = alg.distance(address, self.start), alg.distance(self.end, self.start)
        if length.is_value():
            return alg.all(alg.ule(size, length), alg.ule(offset, alg.sub(length, size)))
        beyond = alg.add(address, size)
        return alg.all(alg.ule(self.start, address), alg.ule(address, beyond), alg.ule(beyond, self.end))

    def is_apart_from(self, alg: FoldingTerms, other: "Extent") -> Term:
        empty = alg.any(alg.eq(self.start, self.end), alg.eq(other.start, other.end))
        return alg.any(empty, alg.ule(self.end, other.start), alg.ule(other.end, self.start))


class Traits(NamedTuple):
    """Of a block from outside, on entry."""

    alive: Term
    writable: Term
    heap: Term


class Argument(NamedTuple):
    """A parameter's value, and for each lane whether it is undef instead."""

    lanes: TermLanes
    undef: tuple[Term, ...]


class World:
    def __init__(
        self, source: Function, target: Function, assumptions: Assumptions, alg: FoldingTerms | None = None
    ) -> None:
        self.source, self.target, self.assumptions = source, target, assumptions
        self.modules = list(dict.fromkeys([source.module, target.module]))
        self.layout = source.module.layout
        if self.layout.text != target.module.layout.text:
            raise Unsupported("two different data layouts")
        if self.layout.index_bits() != self.layout.pointer_bits():
            raise Unsupported("pointers that are wider than their index")
        self.null_is_valid = "null_pointer_is_valid" in source.attributes
        if self.null_is_valid != ("null_pointer_is_valid" in target.attributes):
            raise Unsupported("null_pointer_is_valid on one side only")
        self.alg = alg or FoldingTerms()
        self.pointers = Pointers(self.alg, self.layout.pointer_bits())
        self.codec = Codec(self.pointers, self.layout)
        self.symbols = Symbols(self)
        self.constants = Constants(self)
        self.sites = Sites(source, target)
        #: The tag of each parameter whose attributes restrict what is done through it, by position.
        self.tags = parameter_tags(source, target)
        #: Which lanes of which arguments are undef. None leaves it open, as far as the assumptions do.
        self.undef_lanes: Collection[tuple[int, int]] | None = None
        #: Whether the caller's memory, and what outside calls write and return, may be undef.
        self.undef_outside = False
        self.source_contract = Contract.of_function(source)
        #: What holds in every real execution.
        self.facts: list[Term] = []
        #: What a counterexample must also satisfy. It keeps clear of what is approximated, or unclear in LLVM.
        self.tame: list[Term] = []
        self.inputs: list[Term] = []
        self.sightings: list[Sighting] = []
        #: The outside blocks whose bounds were asked for.
        self.blocks: dict[Term, Extent] = {}
        #: Those that a call may have allocated since entry.
        self.late_blocks: set[Term] = set()
        #: Those that a call promises to be new.
        self.fresh_blocks: list[Term] = []
        #: The place in the trace of each call that may free, with each block that was asked about.
        self.free_questions: dict[tuple[Term, Term], Term] = {}
        self._shared: dict[Hashable, Any] = {}

    def share(self, kind: Callable[..., Shared], *fields: Hashable) -> Shared:
        """`kind(self, *fields)`, made once."""
        key = (kind, *fields)
        if key not in self._shared:
            self._shared[key] = kind(self, *fields)
        found: Shared = self._shared[key]
        return found

    def input(self, name: str, bits: int) -> Term:
        self.inputs.append(self.alg.variable(name, bits))
        return self.inputs[-1]

    def flag(self, name: str) -> Term:
        self.inputs.append(self.alg.condition(name))
        return self.inputs[-1]

    def entry_state(self) -> State:
        memory = self.share(Unknown, "memory")
        self.symbols.notice_small_constants(self.source)
        return State(self.alg.true, {}, memory, memory, self.share(Frees), self.alg.const(0, EVENT_BITS))

    @cached_property
    def weakest_contracts(self) -> dict[str | None, Contract]:
        """For each callee, what any of its calls in either function allows it. None stands for indirect calls."""
        contracts: dict[str | None, Contract] = {}
        for instruction in (*self.source.instructions(), *self.target.instructions()):
            if instruction.site is not None:
                own = Contract.of_call(instruction)
                contracts[instruction.callee] = contracts.get(instruction.callee, own) | own
        return contracts

    @property
    def may_free(self) -> bool:
        """Whether either side may free a block from outside."""
        return any(isinstance(each, Frees) and type(each) is not Frees for each in self._shared.values())

    @cached_property
    def memory_is_short(self) -> Term:
        """Only then may an allocation fail. Else a source that does not check for null could always go wrong."""
        return self.flag("memory is short")

    @cached_property
    def arguments(self) -> list[Argument]:
        return [self._argument(index) for index in range(len(self.source.arguments))]

    def _argument(self, index: int) -> Argument:
        parameter, alg = self.source.arguments[index], self.alg
        # Where the source's parameter must be well defined, no other case needs a look.
        free = not value_attributes_of(parameter.attributes).noundef and "byval" not in parameter.attributes
        lanes, undef = [], []
        for place, type in enumerate(self.codec.lane_types(parameter.type)):
            is_undef = alg.truth((index, place) in (self.undef_lanes or ()))
            if free and self.assumptions.undef_inputs and self.undef_lanes is None:
                is_undef = self.flag(f"{parameter.name} is undef")
            may_be_poison = free and self.assumptions.poison_inputs and is_undef != alg.true
            poison = self.flag(f"{parameter.name} is poison") if may_be_poison else alg.false
            lanes.append(Lane(self._input_lane(parameter.name, type, self.tags.get(index, 0)), poison))
            undef.append(is_undef)
        return Argument(tuple(lanes), tuple(undef))

    def _input_lane(self, name: str, type: Type, tag: int) -> Term:
        bits = self.codec.lane_bits(type)
        if not isinstance(type, PointerType):
            return self.input(name, bits)
        block = self._outside_block(self.input(f"{name} block", BLOCK_BITS))
        address = self.input(name, self.pointers.address_bits)
        if self.null_is_valid:
            block = self.alg.ite(self.alg.equals(address, 0), self.null.block, block)
        return self.pointers.pack(Pointer(self.pointers.tag(tag), block, address))

    def _outside_block(self, raw: Term) -> Term:
        return self.alg.zext(self.alg.extract(raw, 0, BLOCK_BITS - 1), BLOCK_BITS)

    def outside_provenance(self, raw: Term, escaped: Escaped | None) -> Term:
        """The provenance that an arbitrary `raw` stands for. With `escaped`, outside code has run since entry."""
        alg, pointers = self.alg, self.pointers
        block = self._outside_block(raw)
        if escaped is not None:
            self.late_blocks.add(block)
        for number, when in escaped or ():
            block = alg.ite(alg.all(when, alg.equals(raw, number)), pointers.block(number), block)
        return alg.concat(pointers.tag(UNSURE if self.tags and escaped is not None else 0), block)

    def pointer_at(self, address: Term, escaped: Escaped | None) -> Pointer:
        """A pointer made from a number. Which block it gets is left open, but depends on the address alone."""
        alg, pointers = self.alg, self.pointers
        provenance = self.outside_provenance(alg.opaque("owner", BLOCK_BITS, address), escaped or ())
        if not self.null_is_valid:
            provenance = alg.ite(alg.equals(address, 0), pointers.no_provenance, provenance)
        return pointers.with_provenance(provenance, address)

    @cached_property
    def null(self) -> Pointer:
        zero = self.alg.const(0, self.pointers.address_bits)
        if not self.null_is_valid:
            return self.pointers.to(NO_BLOCK, zero)
        return self.pointers.with_provenance(self.outside_provenance(self.input("null", BLOCK_BITS), None), zero)

    def extent(self, block: Term) -> Extent:
        """Of a block from outside."""
        alg, number = self.alg, self.alg.number(block)
        if number in (NO_BLOCK, NUMBER):
            zero = alg.const(0, self.pointers.address_bits)
            return Extent(zero, zero)
        extent = self.stated_extent(block)
        known = self.symbols.by_number.get(number or NO_BLOCK)
        return Extent(extent.start, alg.plus(extent.start, known.size)) if known and not known.may_be_larger else extent

    def stated_extent(self, block: Term) -> Extent:
        if block not in self.blocks:
            alg, bits = self.alg, self.pointers.address_bits
            start, end = self.blocks[block] = Extent(alg.opaque("start", bits, block), alg.opaque("end", bits, block))
            nowhere = alg.ult(block, self.pointers.block(NUMBER + 1))
            placed = alg.true if self.null_is_valid else alg.nonzero(start)
            self.facts += [alg.ule(start, end), alg.not_(alg.negative(alg.sub(end, start)))]
            self.facts.append(alg.branch(nowhere, alg.equals(end, 0), placed))
            if not block.is_value():
                traits = self.stated_traits(block)
                self.tame += [
                    alg.ult(block, self.pointers.block(FIRST_CONSTANT)),
                    alg.implies(traits.heap, traits.writable),
                ]
        return self.blocks[block]

    def traits(self, block: Term) -> Traits:
        alg, number = self.alg, self.alg.number(block)
        if number is None:
            return self.stated_traits(block)
        known = self.symbols.by_number.get(number)
        return Traits(alg.truth(known is not None), alg.truth(known is not None and known.writable), alg.false)

    def stated_traits(self, block: Term) -> Traits:
        bits = self.alg.opaque("traits", len(Traits._fields), block)
        return Traits(*(self.alg.to_condition(self.alg.extract(bits, at, 1)) for at in range(len(Traits._fields))))

    def is_undef(self, name: str, *key: Term) -> Term:
        """Of a byte or a lane from outside."""
        return (
            self.alg.to_condition(self.alg.opaque(f"{name} is undef", 1, *key))
            if self.undef_outside
            else self.alg.false
        )

    def does(self, action: str, index: Term) -> Term:
        """Whether the outside call with this place in the trace does something, such as `write` or `unwind`."""
        return self.alg.to_condition(self.alg.opaque(action, 1, index))

    def frees(self, index: Term, block: Term) -> Term:
        alg = self.alg
        answer = alg.all(self.does("free", index), alg.to_condition(alg.opaque("frees", 1, index, block)))
        self.free_questions[index, block] = answer
        return answer
