"""Memory as a history of writes. A read sees only the writes that may overlap it, so two histories that differ
elsewhere give it the same node. What it reads past a write that may or may not overlap is an unknown, whose
definition only the hardest questions unfold.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeGuard

from burnish.ir.tbaa import Tag
from burnish.verify.simulation.comparisons import Terms
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.nodes import Node, signed

#: A query names few objects, so numbers of this width can tell them all apart.
OBJECT_BITS = 16
_MOST_ARMS = 20


class Chunk(NamedTuple):
    """Some bytes, the lowest first."""

    data: Node
    #: The object that they point into; 0 for a number, or if they disagree.
    object: Node
    #: Whether any is poison.
    poison: Cond
    #: Whether all are known to have that same object and poison.
    uniform: bool = True


class Place(NamedTuple):
    object: Node
    address: Node
    size: Node
    #: A type with which the source accesses it.
    tag: Tag | None = None

    @staticmethod
    def at(pointer: Node, size: Node, tag: Tag | None = None) -> Place:
        return Place(pointer.operands[0], pointer.operands[1], size, tag)


class Fill(NamedTuple):
    byte: Chunk


class Copy(NamedTuple):
    memory: Memory
    object: Node
    address: Node


class Footprint(NamedTuple):
    """Where one of a loop's instructions may write. What changes from one iteration to the next is None."""

    object: Node | None
    place: Place | None
    tag: Tag | None
    #: Objects that it surely does not write.
    spared: frozenset[Node] = frozenset()


@dataclass(eq=False, slots=True)
class Base:
    """Unknown contents. They are still those of `before` outside the footprints of a loop, or of a call."""

    number: int
    name: Hashable
    before: Memory | None = None
    footprints: tuple[Footprint, ...] = ()


@dataclass(eq=False, slots=True)
class Write:
    number: int
    before: Memory
    place: Place
    content: Chunk | Fill | Copy


@dataclass(eq=False, slots=True)
class Merge:
    number: int
    arms: tuple[tuple[Cond, Memory], ...]

    @property
    def is_sealed(self) -> bool:
        """One of very many arms is read as if it were unknown, so that a read costs no more in a long function."""
        return len(self.arms) > _MOST_ARMS


#: Each has a higher number than those before it.
Memory: TypeAlias = Base | Write | Merge

#: The name of the memory on entry, which cannot point to the function's own objects.
ENTRY = "entry"


def _is_open(memory: Memory) -> TypeGuard[Merge]:
    return isinstance(memory, Merge) and not memory.is_sealed


class Memories:
    def __init__(self, terms: Terms, constant: Callable[[Place], Chunk | None]) -> None:
        """`constant` reads from a constant, and gives None for any other object."""
        self._terms, self._constant = terms, constant
        self.no_object = terms.const(0, OBJECT_BITS)
        self._shared: dict[Hashable, Memory] = {}
        self._filtered: dict[tuple[Memory, Place], Memory] = {}
        self._chunks: dict[tuple[Memory, Place], Chunk] = {}

    def base(self, name: Hashable, before: Memory | None = None, footprints: tuple[Footprint, ...] = ()) -> Memory:
        key = name, before, footprints
        return self._shared.setdefault(key, Base(len(self._shared), *key))

    def write(self, before: Memory, place: Place, content: Chunk | Fill | Copy) -> Memory:
        return self._shared.setdefault((before, place, content), Write(len(self._shared), before, place, content))

    def merge(self, arms: Iterable[tuple[Cond, Memory]]) -> Memory:
        chosen: dict[Memory, Cond] = {}
        for test, memory in arms:
            for inner, part in memory.arms if _is_open(memory) else [(self._terms.true, memory)]:
                if test.meets(inner):
                    chosen[part] = chosen.get(part, self._terms.false) | (test & inner)
        if len(chosen) == 1:
            return next(iter(chosen))
        ordered = tuple((chosen[part], part) for part in sorted(chosen, key=lambda part: part.number))
        return self._shared.setdefault(ordered, Merge(len(self._shared), ordered))

    def given(self, memory: Memory, guard: Cond) -> Memory:
        if not isinstance(memory, Merge) or guard.never or all(guard.meets(test) for test, _ in memory.arms):
            return memory
        return self.merge((test.given(guard), part) for test, part in memory.arms)

    def read(self, memory: Memory, place: Place) -> Chunk:
        """Of a constant size."""
        if chunk := self._constant(place):
            return chunk
        memory, place = self.relevant(memory, place), place._replace(tag=None)
        # The path that decides the history may decide the address too.
        places = [self._place_given(place, test) for test, _ in memory.arms] if _is_open(memory) else []
        if isinstance(memory, Merge) and any(each != place for each in places):
            return self.choose(
                [(test, self.read(part, at)) for (test, part), at in zip(memory.arms, places, strict=True)]
            )
        return self._resolve(memory, place)

    def was_just_stored(self, memory: Memory, place: Place) -> bool:
        """Whether all its bytes come from one store to just that place."""
        last = self.relevant(memory, place)
        return isinstance(last, Write) and isinstance(last.content, Chunk) and last.place[:3] == place[:3]

    def _place_given(self, place: Place, guard: Cond) -> Place:
        return Place(self._terms.given(place.object, guard), self._terms.given(place.address, guard), place.size)

    def copy_of(self, memory: Memory, place: Place) -> Copy:
        return Copy(self.relevant(memory, place), place.object, place.address)

    def relevant(self, memory: Memory, place: Place) -> Memory:
        """The history without the writes that cannot overlap `place`."""
        if (memory, place) not in self._filtered:
            self._filtered[memory, place] = self._filter(memory, place)
        return self._filtered[memory, place]

    def _filter(self, memory: Memory, place: Place) -> Memory:
        if isinstance(memory, Merge) and memory.is_sealed:
            return memory
        if isinstance(memory, Merge):
            return self._sink(self.merge((test, self.relevant(part, place)) for test, part in memory.arms))
        if isinstance(memory, Base):
            if memory.before and all(self._misses(footprint, place) for footprint in memory.footprints):
                return self.relevant(memory.before, place)
            return memory
        before = self.relevant(memory.before, place)
        if self._are_apart(memory.place, place):
            return before
        return self.write(before, memory.place._replace(tag=None), memory.content)

    def _sink(self, memory: Memory) -> Memory:
        """Stores to one place at the ends of several paths become one store after them, as an optimiser makes them."""
        if not _is_open(memory):
            return memory
        groups: dict[Hashable, list[tuple[Cond, Memory]]] = {}
        for test, part in memory.arms:
            is_store = isinstance(part, Write) and isinstance(part.content, Chunk)
            groups.setdefault(part.place if isinstance(part, Write) and is_store else part, []).append((test, part))
        return self.merge(self._sunk(arms) if len(arms) > 1 else arms[0] for arms in groups.values())

    def _sunk(self, arms: list[tuple[Cond, Memory]]) -> tuple[Cond, Memory]:
        where = self._terms.any(*(test for test, _ in arms))
        stores = [(test.given(where), part) for test, part in arms if isinstance(part, Write)]
        before = self._sink(self.merge((test, store.before) for test, store in stores))
        content = self.choose([(test, store.content) for test, store in stores if isinstance(store.content, Chunk)])
        return where, self.write(before, stores[0][1].place, content)

    def _misses(self, footprint: Footprint, place: Place) -> bool:
        if place.object in footprint.spared:
            return True
        if footprint.tag and place.tag and footprint.tag.excludes(place.tag):
            return True
        if footprint.object and self._terms.eq(footprint.object, place.object).never:
            return True
        return footprint.place is not None and self._are_apart(footprint.place, place)

    def _are_apart(self, a: Place, b: Place) -> bool:
        if a.object.most < b.object.least or b.object.most < a.object.least:
            return True
        # As in LLVM, tags do not part accesses that are seen to overlap: C lets a store change the type of memory.
        if a.tag and b.tag and a.tag.excludes(b.tag) and not self._terms.sub(b.address, a.address).is_constant:
            return True
        if a.object is not b.object and not a.object.is_constant and a.address.leaves != b.address.leaves:
            return False
        gap = self._terms.sub(b.address, a.address)
        return gap.least >= a.size.most and gap.most + b.size.most <= 1 << gap.bits

    def _resolve(self, memory: Memory, place: Place) -> Chunk:
        if (memory, place) not in self._chunks:
            self._chunks[memory, place] = self._look_up(memory, place)
        return self._chunks[memory, place]

    def _look_up(self, memory: Memory, place: Place) -> Chunk:
        if isinstance(memory, Merge):

            def merged() -> Chunk:
                return self.choose([(test, self.read(part, place)) for test, part in memory.arms])

            return self._opaque(memory, place, merged) if memory.is_sealed else merged()
        size = place.size.data
        if isinstance(memory, Base):
            return self._opaque(memory, place, (lambda: self._split(memory, place, size // 2)) if size > 1 else None)
        written, gap = memory.place, self._terms.sub(place.address, memory.place.address)
        if written.object is place.object and gap.most + size <= written.size.least:
            return self._content(memory, gap, place.size)
        if written.object is place.object and gap.is_constant and written.size.is_constant:
            ahead = signed(gap.data, gap.bits)
            return self._split(memory, place, -ahead if ahead < 0 else written.size.data - ahead)
        return self._opaque(memory, place, lambda: self._past(memory, place, gap))

    def _past(self, write: Write, place: Place, gap: Node) -> Chunk:
        """What is read behind a write that may or may not overlap."""
        terms, size = self._terms, write.place.size
        same = terms.eq(write.place.object, place.object)
        before = self._resolve(write.before, place)
        if place.size.data == 1:
            hit = same & terms.ult(gap, size)
            return self.choose([(hit, self._content(write, gap, place.size)), (~hit, before)])
        overlaps = same & (terms.ult(gap, size) | terms.ult(terms.neg(gap), place.size))
        exact = overlaps & terms.equals(gap, 0) if size is place.size else terms.false
        arms = [(~overlaps, before), (overlaps & ~exact, self._split(write, place, place.size.data // 2))]
        return self.choose(arms if exact.never else [*arms, (exact, self._content(write, terms.like(gap, 0), size))])

    def _content(self, write: Write, offset: Node, size: Node) -> Chunk:
        terms, content, bits = self._terms, write.content, 8 * size.data
        if isinstance(content, Copy):
            return self.read(content.memory, Place(content.object, terms.add(content.address, offset), size))
        if isinstance(content, Fill):
            return content.byte._replace(data=terms.times(terms.zext(content.byte.data, bits), (1 << bits) // 255))
        if offset.is_constant and 8 * offset.data + bits <= content.data.bits:
            return content._replace(data=terms.extract(content.data, 8 * offset.data, bits))
        shift = terms.times(terms.resize(offset, content.data.bits), 8)
        return content._replace(data=terms.extract(terms.lshr(content.data, shift), 0, bits))

    def _split(self, memory: Memory, place: Place, at: int) -> Chunk:
        terms = self._terms
        low = self.read(memory, place._replace(size=terms.like(place.size, at)))
        high = self.read(memory, Place(place.object, terms.plus(place.address, at), terms.plus(place.size, -at)))
        return self.join(low, high)

    def join(self, low: Chunk, high: Chunk) -> Chunk:
        terms = self._terms
        object = terms.ite(terms.eq(low.object, high.object), low.object, self.no_object)
        uniform = low.uniform and high.uniform and low.object is high.object and low.poison is high.poison
        return Chunk(terms.concat(high.data, low.data), object, low.poison | high.poison, uniform)

    def choose(self, arms: list[tuple[Cond, Chunk]]) -> Chunk:
        terms = self._terms
        return Chunk(
            terms.cases((test, chunk.data) for test, chunk in arms),
            terms.cases((test, chunk.object) for test, chunk in arms),
            terms.any(*(test & chunk.poison for test, chunk in arms)),
            all(chunk.uniform for _, chunk in arms),
        )

    def _opaque(self, memory: Memory, place: Place, definition: Callable[[], Chunk] | None) -> Chunk:
        terms, size, at = self._terms, place.size.data, (place.object, place.address)
        from_outside = isinstance(memory, Base) and memory.name == ENTRY
        data = terms.unknown(("data", memory.number, size), 8 * size, *at)
        object = terms.unknown(("object", memory.number, size), OBJECT_BITS - from_outside, *at)
        poison = terms.unknown(("poison", memory.number, size), 1, *at)
        if definition:
            terms.definitions[data] = lambda: definition().data
            terms.definitions[object] = lambda: terms.extract(definition().object, 0, object.bits)
            terms.definitions[poison] = lambda: terms.from_condition(definition().poison)
        return Chunk(data, terms.zext(object, OBJECT_BITS), terms.to_condition(poison), uniform=size == 1)
