"""Memory as a history of writes, which a read turns into a term. No solver arrays are involved.

Histories are shared: two sides that write the same terms in the same order hold the same object. A read skips each
write that it cannot overlap, so a value that was stored and is loaded again comes back as the same term.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from burnish.smt.solver import Term
from burnish.verify.encoding.pointers import BLOCK_BITS, FIRST_CONSTANT, FIRST_LOCAL, OUTSIDE, Byte
from burnish.verify.encoding.values import Choice

if TYPE_CHECKING:
    from burnish.verify.encoding.world import World

VERSION_BITS = 32

#: The function's own blocks that outside code can reach, each with the condition under which it can.
Escaped = tuple[tuple[int, Term], ...]


class Place(NamedTuple):
    block: Term
    address: Term
    size: int = 1
    #: What the address is a multiple of, unless the access is undefined.
    align: int = 1


class Contents(NamedTuple):
    data: tuple[Byte, ...]
    undefs: tuple[Choice, ...] = ()


class Reach(NamedTuple):
    """A set of blocks: some that are named, and perhaps all that outside code can find by itself."""

    blocks: tuple[Term, ...]
    everything: bool
    escaped: Escaped

    def includes(self, world: World, block: Term) -> Term:
        alg, pointers = world.alg, world.pointers
        named = [pointers.same_block(block, other) for other in self.blocks]
        if not self.everything:
            return alg.any(*named)
        found = (alg.all(pointers.is_block(block, number), when) for number, when in self.escaped)
        return alg.any(alg.not_(pointers.is_local(block)), *named, *found)


def union(*groups: tuple[Choice, ...]) -> tuple[Choice, ...]:
    return tuple(dict.fromkeys(choice for group in groups for choice in group)) if any(groups) else ()


@dataclass(eq=False)
class History(ABC):
    """Build one with `World.share`."""

    world: World
    _reads: dict[Place, Contents] = field(init=False, default_factory=dict)

    def read(self, place: Place) -> Contents:
        if place not in self._reads:
            self._reads[place] = self._read(place)
        return self._reads[place]

    @abstractmethod
    def _read(self, place: Place) -> Contents: ...

    @cached_property
    def version(self) -> Term:
        """A term that is equal for two histories if their contents are sure to be."""
        return self._version()

    def _version(self) -> Term:
        return self.world.input("version", VERSION_BITS)

    def as_seen_in(self, blocks: tuple[Term, ...]) -> History:
        """This history without its last writes to other blocks."""
        return self

    def _either(self, condition: Term, then: Contents, otherwise: Contents) -> Contents:
        data = (self.world.pointers.choose(condition, a, b) for a, b in zip(then.data, otherwise.data, strict=True))
        return Contents(tuple(data), union(then.undefs, otherwise.undefs))

    def _arbitrary(self, name: str, place: Place, escaped: Escaped | None, *key: Term) -> Contents:
        """Bytes that the outside wrote. They are numbers, parts of pointers or poison."""
        world, alg = self.world, self.world.alg
        data = []
        for offset in range(place.size):
            address = alg.plus(place.address, offset)
            cell = alg.opaque(name, 9, *key, place.block, address)
            block = alg.opaque(f"{name} provenance", BLOCK_BITS, *key, place.block, address)
            poison = alg.to_condition(alg.extract(cell, 8, 1))
            undef = alg.all(world.is_undef(name, *key, place.block, address), alg.not_(poison))
            data.append(Byte(alg.extract(cell, 0, 8), world.outside_provenance(block, escaped), poison, undef))
            world.sightings.append(Sighting(self, place.block, address, data[-1]))
        return Contents(tuple(data))


class Sighting(NamedTuple):
    """A byte of outside origin that was read. A counterexample must supply it."""

    history: History
    block: Term
    address: Term
    byte: Byte


@dataclass(eq=False)
class Unknown(History):
    """Any contents, apart from those of constants: the memory on entry, or at the start of a piece."""

    name: str
    escaped: Escaped | None = None

    def _read(self, place: Place) -> Contents:
        world = self.world
        origins = world.pointers.origins(place.block)
        constants = world.symbols.constants_among(origins)
        found = None
        if OUTSIDE in origins or len(constants) < len(origins):
            found = self._arbitrary(self.name, place, self.escaped)
        for number in constants:
            known = world.symbols.read_constant(number, place) or self._arbitrary("constant", place, None)
            found = self._either(world.pointers.is_block(place.block, number), known, found) if found else known
        assert found is not None
        return found


@dataclass(eq=False)
class Cleared(History):
    """A whole block holds one byte throughout."""

    before: History
    block: int
    byte: Byte

    def _read(self, place: Place) -> Contents:
        hit = self.world.pointers.is_block(place.block, self.block)
        if hit == self.world.alg.false:
            return self.before.read(place)
        contents = Contents((self.byte,) * place.size)
        return contents if hit == self.world.alg.true else self._either(hit, contents, self.before.read(place))

    def _version(self) -> Term:
        alg, block = self.world.alg, self.world.pointers.block(self.block)
        return alg.opaque(
            "cleared", VERSION_BITS, self.before.version, block, alg.from_condition(self.byte.uninitialised)
        )


@dataclass(eq=False)
class Stored(History):
    before: History
    place: Place
    contents: Contents

    def _read(self, place: Place) -> Contents:
        alg, pointers, own = self.world.alg, self.world.pointers, self.place
        same_block = pointers.same_block(place.block, own.block)
        if same_block == alg.false:
            return self.before.read(place)
        distance = alg.distance(place.address, own.address)
        # Aligned accesses can overlap in few ways.
        unit = 1 if distance.is_value() else min(place.align, own.align)
        shifts = (shift for shift in range(1 - place.size, own.size) if shift % unit == 0)
        hits = [(shift, alg.all(same_block, self._is_at(distance, shift))) for shift in shifts]
        hits = [(shift, hit) for shift, hit in hits if hit != alg.false]
        if not hits:
            return self.before.read(place)
        shift, hit = hits[0]
        if hit == alg.true and 0 <= shift <= own.size - place.size:
            return Contents(self.contents.data[shift : shift + place.size], self.contents.undefs)
        older = self.before.read(place)
        data = list(older.data)
        for shift, hit in hits:
            for index in range(max(0, -shift), min(place.size, own.size - shift)):
                data[index] = pointers.choose(hit, self.contents.data[index + shift], data[index])
        return Contents(tuple(data), union(self.contents.undefs, older.undefs))

    def as_seen_in(self, blocks: tuple[Term, ...]) -> History:
        touches = self.world.alg.any(*(self.world.pointers.same_block(self.place.block, block) for block in blocks))
        return self.before.as_seen_in(blocks) if touches == self.world.alg.false else self

    def _is_at(self, distance: Term, shift: int) -> Term:
        root, offset = self.world.alg.split_offset(distance)
        return self.world.alg.equals(distance, shift) if root is None else self.world.alg.equals(root, shift - offset)

    def _version(self) -> Term:
        alg = self.world.alg
        marks = (alg.from_condition(mark) for byte in self.contents.data for mark in (byte.poison, byte.uninitialised))
        parts = (part for byte in self.contents.data for part in (byte.data, byte.provenance))
        written = alg.concat(self.place.block, self.place.address, *marks, *parts)
        return alg.opaque("stored", VERSION_BITS, self.before.version, written)


@dataclass(eq=False)
class _Span(History):
    """A write of `length` bytes, which need not be constant."""

    before: History
    block: Term
    address: Term
    length: Term

    def _read(self, place: Place) -> Contents:
        alg = self.world.alg
        same_block = self.world.pointers.same_block(place.block, self.block)
        distance = alg.distance(place.address, self.address)
        hits = [alg.all(same_block, alg.ult(alg.plus(distance, index), self.length)) for index in range(place.size)]
        if all(hit == alg.false for hit in hits):
            return self.before.read(place)
        new = self._written(distance, place.size)
        if all(hit == alg.true for hit in hits):
            return new
        old = self.before.read(place)
        data = map(self.world.pointers.choose, hits, new.data, old.data)
        return Contents(tuple(data), union(new.undefs, old.undefs))

    @abstractmethod
    def _written(self, distance: Term, size: int) -> Contents: ...


@dataclass(eq=False)
class Filled(_Span):
    contents: Contents

    def _written(self, distance: Term, size: int) -> Contents:
        return Contents(self.contents.data * size, self.contents.undefs)


@dataclass(eq=False)
class Copied(_Span):
    source: History
    source_block: Term
    source_address: Term

    def _written(self, distance: Term, size: int) -> Contents:
        return self.source.read(Place(self.source_block, self.world.alg.add(self.source_address, distance), size))


@dataclass(eq=False)
class Clobbered(History):
    """The outside call with this place in the trace may have written anything within its reach."""

    before: History
    index: Term
    reach: Reach

    def covers(self, block: Term) -> Term:
        alg = self.world.alg
        origins = self.world.pointers.origins(block)
        constants = (number for number in origins if FIRST_CONSTANT <= number < FIRST_LOCAL)
        constant = alg.any(*(self.world.pointers.is_block(block, number) for number in constants))
        return alg.all(self.world.does("write", self.index), self.reach.includes(self.world, block), alg.not_(constant))

    def as_seen_in(self, blocks: tuple[Term, ...]) -> History:
        is_unaffected = self.world.alg.any(*map(self.covers, blocks)) == self.world.alg.false
        return self.before.as_seen_in(blocks) if is_unaffected else self

    def _read(self, place: Place) -> Contents:
        covered = self.covers(place.block)
        if covered == self.world.alg.false:
            return self.before.read(place)
        written = self._arbitrary("written", place, self.reach.escaped, self.index)
        return self._either(covered, written, self.before.read(place))

    def _version(self) -> Term:
        return self.world.alg.opaque("clobbered", VERSION_BITS, self.before.version, self.index)


@dataclass(eq=False)
class Merged(History):
    condition: Term
    then: History
    otherwise: History

    def _read(self, place: Place) -> Contents:
        then, otherwise = self.then.read(place), self.otherwise.read(place)
        return then if then is otherwise else self._either(self.condition, then, otherwise)

    def _version(self) -> Term:
        return self.world.alg.ite(self.condition, self.then.version, self.otherwise.version)
