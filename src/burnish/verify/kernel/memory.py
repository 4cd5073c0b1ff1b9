"""The memory model: a hash-consed log of writes. A byte is data, the object that it points into, and poison.

A read sees only the writes that may overlap it, so two logs that differ elsewhere give it the same term. What it reads
past a write that may or may not overlap is an unknown, whose definition only the hardest queries unfold.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias, TypeGuard, cast

from burnish.ir.tbaa import Tag
from burnish.semantics.value_attributes import misaligned
from burnish.smt.bdd import Cond
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node, signed
from burnish.verify.kernel.undef import Undef
from burnish.verify.verdict import Assumptions

#: A query names few objects, so numbers of this width can tell them all apart.
OBJECT_BITS = 16
#: In place of an object: the byte was written as a number; and the object of null, in which nothing lies.
NUMBER, NOTHING = 0, 1
#: The objects that exist on entry come first. The function's stack follows, and then what it allocates, in order.
LAST_OUTSIDE, FIRST_STACK, FIRST_HEAP = 0x7FFF, 0x9000, 0xC000
_MOST_ARMS, _MOST_IN_A_ROW, _MOST_ADDRESSES = 20, 4, 4


class Chunk(NamedTuple):
    """Some bytes, the lowest first."""

    data: Node
    object: Node
    #: Whether any is poison.
    poison: Cond
    #: Whether all are known to have that same object and poison, and to be compared as one number.
    uniform: bool = True

    @property
    def leaves(self) -> int:
        return self.data.leaves | self.object.leaves | self.poison.leaves


class Place(NamedTuple):
    object: Node
    address: Node
    size: Node
    tag: Tag | None = None

    @staticmethod
    def at(pointer: Node, size: Node, tag: Tag | None = None) -> Place:
        return Place(pointer.operands[0], pointer.operands[1], size, tag)

    @property
    def untagged(self) -> Place:
        return self if self.tag is None else Place(self.object, self.address, self.size)

    @property
    def is_whole_object(self) -> bool:
        return self.size.least == (1 << self.size.bits) - 1


class Fill(NamedTuple):
    byte: Chunk


class Copy(NamedTuple):
    memory: Memory
    object: Node
    address: Node


Content: TypeAlias = Chunk | Fill | Copy


class Footprint(NamedTuple):
    """Where one of a loop's instructions may write. What changes from one iteration to the next is None."""

    object: Node | None = None
    place: Place | None = None
    tag: Tag | None = None
    #: Objects that it surely does not write.
    spared: frozenset[Node] = frozenset()


#: Where a memory may hold undef. None among them stands for anywhere.
UndefPlaces: TypeAlias = frozenset[Place | None]


@dataclass(eq=False, slots=True)
class Base:
    """Unknown contents, on entry or after a call or a loop. Outside the footprints they are those of `before`."""

    number: int
    undef: UndefPlaces
    #: The highest object that it may point into.
    last_object: int
    before: Memory | None
    footprints: tuple[Footprint, ...]
    #: Whether it may hold undef where `before` does not.
    adds_undef: bool
    may_hold_numbers: bool = False
    may_hold_poison: bool = True


@dataclass(eq=False, slots=True)
class Write:
    number: int
    undef: UndefPlaces
    #: Whether a read from it may give NUMBER for its object.
    may_hold_numbers: bool
    before: Memory
    place: Place
    content: Content


@dataclass(eq=False, slots=True)
class Merge:
    number: int
    undef: UndefPlaces
    may_hold_numbers: bool
    arms: tuple[tuple[Cond, Memory], ...]

    @property
    def is_sealed(self) -> bool:
        """One of very many arms is read as if it were unknown, so that a read costs no more in a long function."""
        return len(self.arms) > _MOST_ARMS


#: Each has a higher number than those before it.
Memory: TypeAlias = Base | Write | Merge


def _is_open(memory: Memory) -> TypeGuard[Merge]:
    return isinstance(memory, Merge) and not memory.is_sealed


class _LogWalk:
    """Goes back through a log and its merges, newest first, with the region in which each entry is reached."""

    def __init__(self, memory: Memory, guard: Cond) -> None:
        self._regions = {memory: guard}

    def follow(self, region: Cond, earlier: Memory) -> None:
        if not region.never:
            self._regions[earlier] = self._regions.get(earlier, region) | region

    def __iter__(self) -> Iterator[tuple[Cond, Write | Base]]:
        while self._regions:
            log = max(self._regions, key=lambda log: log.number)
            region = self._regions.pop(log)
            if isinstance(log, Merge):
                for test, part in log.arms:
                    self.follow(region & test, part)
            else:
                yield region, log


class Memories:
    def __init__(
        self, terms: Terms, undef: Undef, constant: Callable[[Place], Chunk | None], assumptions: Assumptions
    ) -> None:
        """`constant` reads from a constant, and gives None for any other object."""
        self._terms, self._undef, self._constant = terms, undef, constant
        self.number, self.nothing = (terms.const(each, OBJECT_BITS) for each in (NUMBER, NOTHING))
        self.poison = Fill(Chunk(terms.const(0, 8), self.nothing, terms.true))
        self._shared: dict[Hashable, Memory] = {}
        self._filtered: dict[tuple[Memory, Place], Memory] = {}
        self._chunks: dict[tuple[Memory, Place], Chunk] = {}
        self._places: dict[Memory, frozenset[Place]] = {}
        self.entry = self.base("entry", assumptions.undef_inputs, LAST_OUTSIDE)
        self.entry.may_hold_poison = assumptions.undef_inputs or not assumptions.from_c

    @cached_property
    def uninitialised(self) -> Fill:
        return Fill(Chunk(self._undef.constant(8), self.nothing, self._terms.false))

    def base(
        self,
        name: Hashable,
        adds_undef: bool,
        last_object: int,
        before: Memory | None = None,
        footprints: tuple[Footprint, ...] = (),
    ) -> Base:
        undef = frozenset([None] * (adds_undef or bool(before and before.undef)))
        fields = undef, last_object, before, footprints, adds_undef
        return cast(Base, self._shared.setdefault((name, fields), Base(len(self._shared), *fields)))

    def write(self, before: Memory, place: Place, content: Content) -> Memory:
        key = before, place, content
        if key not in self._shared:
            if isinstance(content, Copy):
                has_numbers = content.memory.may_hold_numbers
            else:
                has_numbers = (content.byte if isinstance(content, Fill) else content).object.least == NUMBER
            undef = before.undef | {place.untagged} if self.varies(content) else before.undef - {place.untagged}
            has_numbers |= before.may_hold_numbers
            self._shared[key] = Write(len(self._shared), undef, has_numbers, before, place, content)
        return self._shared[key]

    def places(self, memory: Memory) -> frozenset[Place]:
        """Those that were written since the contents were last unknown."""
        if memory not in self._places:
            parts = [part for _, part in memory.arms] if isinstance(memory, Merge) else []
            own = self.places(memory.before) | {memory.place.untagged} if isinstance(memory, Write) else frozenset()
            self._places[memory] = own.union(*map(self.places, parts))
        return self._places[memory]

    def varies(self, content: Content) -> bool:
        if isinstance(content, Copy):
            return bool(content.memory.undef)
        chunk = content.byte if isinstance(content, Fill) else content
        return chunk.leaves & self._terms.varying != 0

    def merge(self, arms: Iterable[tuple[Cond, Memory]]) -> Memory:
        chosen: dict[Memory, Cond] = {}
        arms = list(arms)
        # In a long row of conditional stores, each arm would otherwise depend on all the later conditions.
        written = [memory.before for _, memory in arms if isinstance(memory, Write)]
        nested = [each for each in written if isinstance(each, Merge) and len(each.arms) > _MOST_IN_A_ROW]
        for test, memory in arms:
            parts = memory.arms if _is_open(memory) and memory not in nested else [(self._terms.true, memory)]
            for inner, part in parts:
                if test.meets(inner):
                    chosen[part] = chosen.get(part, self._terms.false) | (test & inner)
        if len(chosen) == 1:
            return next(iter(chosen))
        ordered = tuple((chosen[part], part) for part in sorted(chosen, key=lambda part: part.number))
        flags = frozenset().union(*(part.undef for part in chosen)), any(part.may_hold_numbers for part in chosen)
        return self._shared.setdefault(ordered, Merge(len(self._shared), *flags, ordered))

    def given(self, memory: Memory, guard: Cond) -> Memory:
        if not isinstance(memory, Merge) or guard.never or all(guard.meets(test) for test, _ in memory.arms):
            return memory
        return self.merge((test.given(guard), part) for test, part in memory.arms)

    def read(self, memory: Memory, place: Place) -> Chunk:
        """Of a constant size. With a tag, it passes the writes of other types, which only a source's load may do."""
        if choices := self._alternatives(place):
            return self.choose([(test, self.read(self.given(memory, test), at)) for test, at in choices])
        if chunk := self._constant(place):
            return chunk
        memory, place = self.relevant(memory, place), place.untagged
        # The path that decides the history may decide the address too.
        places = [self.place_given(place, test) for test, _ in memory.arms] if _is_open(memory) else []
        if isinstance(memory, Merge) and any(each != place for each in places):
            arms = zip(memory.arms, places, strict=True)
            return self.choose([(test, self.read(part, at)) for (test, part), at in arms])
        return self._resolve(memory, place)

    def _alternatives(self, place: Place) -> list[tuple[Cond, Place]]:
        """A read at one of a few addresses is one of the reads at each, whichever way an optimiser has written it."""
        choice = next((part for part in linear_form(place.address)[0] if part.kind == "cases"), None)
        if choice is None or len(choice.operands) > _MOST_ADDRESSES or self._undef.leaves(choice):
            return []
        places = [(test, self.place_given(place, test)._replace(tag=place.tag)) for test in choice.data]
        return [] if any(choice in linear_form(each.address)[0] for _, each in places) else places

    def place_given(self, place: Place, guard: Cond) -> Place:
        return Place(self._terms.given(place.object, guard), self._terms.given(place.address, guard), place.size)

    def copy_of(self, memory: Memory, place: Place) -> Copy:
        return Copy(self.relevant(memory, place.untagged), place.object, place.address)

    def relevant(self, memory: Memory, place: Place) -> Memory:
        """The log without the writes that cannot overlap `place`."""
        if (memory, place) not in self._filtered:
            self._filtered[memory, place] = self._filter(memory, place)
        return self._filtered[memory, place]

    def _filter(self, memory: Memory, place: Place) -> Memory:
        if isinstance(memory, Merge):
            arms = ((test, self.relevant(part, place)) for test, part in memory.arms)
            return memory if memory.is_sealed else self._sink(self.merge(arms))
        if isinstance(memory, Base):
            if memory.before is None:
                return memory
            if all(self.misses(footprint, place) for footprint in memory.footprints):
                return self.relevant(memory.before, place)
            if memory.adds_undef or not memory.undef or self.relevant(memory.before, place).undef:
                return memory
            return self._shared.setdefault((memory, "without undef"), replace(memory, undef=frozenset()))
        before = self.relevant(memory.before, place)
        return (
            before if self.are_apart(memory.place, place) else self.write(before, memory.place.untagged, memory.content)
        )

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

    def misses(self, footprint: Footprint, place: Place) -> bool:
        if place.object in footprint.spared or (
            footprint.object and self._terms.eq(footprint.object, place.object).never
        ):
            return True
        if footprint.place:
            return self.are_apart(footprint.place, place)
        return bool(footprint.tag and place.tag and footprint.tag.excludes(place.tag))

    def are_apart(self, written: Place, read: Place) -> bool:
        """A read of what was last written as another type is undefined, unless the two are seen to overlap."""
        a, b = written, read
        if a.object.most < b.object.least or b.object.most < a.object.least:
            return True
        if a.is_whole_object or b.is_whole_object:
            return False
        if a.tag and b.tag and a.tag.excludes(b.tag) and not self._terms.sub(b.address, a.address).is_constant:
            return True
        if a.object is not b.object and not a.object.is_constant and a.address.leaves != b.address.leaves:
            return False
        gap = self._terms.sub(b.address, a.address)
        return gap.least >= a.size.most and gap.most + b.size.most <= 1 << gap.bits

    def overlap(self, a: Place, b: Place) -> Cond:
        """Whether two places may share an address. It is exact for small constant sizes."""
        terms, both = self._terms, a.size.most + b.size.most
        if not a.size.most or not b.size.most or both >> a.size.bits or a.is_whole_object or b.is_whole_object:
            return terms.true
        return terms.ult(terms.plus(terms.sub(b.address, a.address), b.size.most - 1), terms.like(a.size, both - 1))

    def before_if_missed(self, memory: Memory, place: Place) -> Memory | None:
        if isinstance(memory, Write):
            return memory.before if self.are_apart(memory.place, place) else None
        is_missed = isinstance(memory, Base) and all(self.misses(each, place) for each in memory.footprints)
        return memory.before if isinstance(memory, Base) and is_missed else None

    def retyping_writes(self, guard: Cond, memory: Memory, read: Place) -> Iterator[tuple[Cond, Place | None]]:
        """Where the log has writes of other types that may overlap the read, and their places if those are known."""

        def is_other(tag: Tag | None) -> bool:
            if tag is None or read.tag is None:
                return False
            is_typed = tag.shown or not tag.aliases_all
            return tag.excludes(read.tag) or bool(is_typed and read.tag.claimed and not tag.shows(read.tag.claimed))

        walk = _LogWalk(memory, guard)
        for region, log in walk:
            if isinstance(log, Write):
                if is_other(log.place.tag) and not self.are_apart(log.place, read.untagged):
                    yield region, log.place
                if log.place.untagged != read.untagged:
                    walk.follow(region, log.before)
            else:
                typed = (each for each in log.footprints if is_other(each.tag))
                yield from ((region, each.place) for each in typed if not self.misses(each, read.untagged))
                if log.before:
                    walk.follow(region, log.before)

    def last_writes(self, memory: Memory, place: Place) -> dict[Write | Base, Cond]:
        """Which write is the last to cover all of the place, and when. A base stands for none."""
        terms, found = self._terms, dict[Write | Base, Cond]()
        walk = _LogWalk(memory, terms.true)
        for region, log in walk:
            if (before := self.before_if_missed(log, place.untagged)) is not None:
                walk.follow(region, before)
            elif isinstance(log, Write):
                covers, size = terms.eq(log.place.object, place.object), log.place.size
                if not log.place.is_whole_object:
                    gap = terms.sub(place.address, log.place.address)
                    covers &= terms.ule(place.size, size) & terms.ule(gap, terms.sub(size, place.size))
                found[log] = region & covers
                walk.follow(region & ~covers, log.before)
            else:
                found[log] = region
        return found

    def _resolve(self, memory: Memory, place: Place) -> Chunk:
        if (memory, place) not in self._chunks:
            self._chunks[memory, place] = self._look_up(memory, place)
        return self._chunks[memory, place]

    def _look_up(self, memory: Memory, place: Place) -> Chunk:
        terms, size = self._terms, place.size.data
        if isinstance(memory, Merge):

            def merged() -> Chunk:
                return self.choose([(test, self.read(part, place)) for test, part in memory.arms])

            return self._opaque(memory, place, merged) if memory.is_sealed else merged()
        if isinstance(memory, Base):
            return self._opaque(memory, place, (lambda: self._split(memory, place, size // 2)) if size > 1 else None)
        written, gap = memory.place, terms.sub(place.address, memory.place.address)
        if written.object is place.object and (written.is_whole_object or gap.most + size <= written.size.least):
            return self._content(memory, gap, place.size)
        if written.object is place.object and gap.is_constant and written.size.is_constant:
            ahead = signed(gap.data, gap.bits)
            return self._split(memory, place, -ahead if ahead < 0 else written.size.data - ahead)
        past = self._opaque(memory, place, lambda: self._past(memory, place, gap))
        before, content = self._chunks.get((memory.before, place)), memory.content
        if not before or not isinstance(content, Chunk):
            return past
        # What is stored may have been read here, as in `a->prev->next = a->next`. Then overlap makes no difference.
        is_same = terms.where(content.data, lambda arm: terms.truth(arm is before.data))
        if is_same.never:
            return past
        is_same &= self._are_aligned(written, place)
        exact = terms.eq(written.object, place.object) & terms.equals(gap, 0)
        content = content._replace(data=before.data)
        return self.choose([(is_same & exact, content), (is_same & ~exact, before), (~is_same, past)])

    def _are_aligned(self, a: Place, b: Place) -> Cond:
        """If so, they are the same place or do not overlap at all."""
        if a.size is not b.size or a.size.data.bit_count() != 1:
            return self._terms.false
        return self._terms.all(*(~misaligned(self._terms, each.address, a.size.data) for each in (a, b)))

    def _past(self, write: Write, place: Place, gap: Node) -> Chunk:
        """What is read behind a write that may or may not overlap."""
        terms, size = self._terms, write.place.size
        same = terms.eq(write.place.object, place.object)
        before = self._resolve(write.before, place)
        if place.size.data == 1 or write.place.is_whole_object:
            hit = same if write.place.is_whole_object else same & terms.ult(gap, size)
            return self.choose([(hit, self._content(write, gap, place.size)), (~hit, before)])
        overlaps = same & (terms.ult(gap, size) | terms.ult(terms.neg(gap), place.size))
        split = partial(self._split, write, place, place.size.data // 2)
        if size is not place.size:
            return self.choose([(~overlaps, before), (overlaps, split())])
        exact, torn = same & terms.equals(gap, 0), self._opaque(write, place, split, is_seam=True)
        tears = overlaps & ~exact & ~self._are_aligned(write.place, place)
        return self.choose(
            [(~exact & ~tears, before), (tears, torn), (exact, self._content(write, terms.like(gap, 0), size))]
        )

    def _content(self, write: Write, offset: Node, size: Node) -> Chunk:
        terms, content, bits = self._terms, write.content, 8 * size.data
        if isinstance(content, Copy):
            return self.read(content.memory, Place(content.object, terms.add(content.address, offset), size))
        if isinstance(content, Fill):
            return self._filled(content, size.data)

        def part(test: Cond, data: Node) -> Node:
            if self._undef.is_constant(data) and not self._undef.is_tested(test, data):
                return self._undef.constant(bits)
            if offset.is_constant and 8 * offset.data + bits <= data.bits:
                return self._piece(data, 8 * offset.data, bits)
            return terms.extract(terms.lshr(data, terms.times(terms.resize(offset, data.bits), 8)), 0, bits)

        arms = terms.arms(content.data) if self._undef.leaves(content.data) else [(terms.true, content.data)]
        return content._replace(data=terms.cases((test, part(test, data)) for test, data in arms))

    def _piece(self, data: Node, low: int, bits: int) -> Node:
        """It is not wholly undef if the bits around it follow the same reading."""
        terms, undef = self._terms, self._undef
        piece, rest = terms.extract(data, low, bits), ((0, low), (low + bits, data.bits - low - bits))
        is_shared = undef.is_constant(piece) and any(
            terms.extract(data, *at).leaves & piece.leaves for at in rest if at[1]
        )
        return undef.reread(piece, 0, (data.number, low)) if is_shared else piece

    def _filled(self, fill: Fill, size: int) -> Chunk:
        terms, bits = self._terms, 8 * size
        if size == 1 or not self._undef.leaves(fill.byte.data):
            return fill.byte._replace(data=terms.times(terms.zext(fill.byte.data, bits), (1 << bits) // 255))
        return self._join(self._filled(fill, size // 2), self._filled(fill, size - size // 2), fill)

    def _split(self, memory: Memory, place: Place, at: int) -> Chunk:
        terms = self._terms
        low = self.read(memory, place._replace(size=terms.like(place.size, at)))
        high = self.read(memory, Place(place.object, terms.plus(place.address, at), terms.plus(place.size, -at)))
        return self._join(low, high, memory)

    def _join(self, low: Chunk, high: Chunk, origin: Memory | Fill) -> Chunk:
        """Parts that were written may be separate readings of undef. Only the same writes give the same reading."""
        terms, undef, upper = self._terms, self._undef, high.data
        if not isinstance(origin, Base) and undef.leaves(low.data):
            is_hidden = undef.from_memory(low.data.leaves | upper.leaves)
            is_copied = isinstance(origin, Write) and isinstance(origin.content, Copy)
            kin = undef.ties.kin(upper.leaves) if is_copied else 0
            if is_hidden or (undef.leaves(upper) | kin) & low.data.leaves:
                name = origin.byte.data.number if isinstance(origin, Fill) else -origin.number
                upper = undef.reread(upper, low.data.leaves, name)
        is_undef = undef.is_constant(low.data) and undef.is_constant(high.data)
        data = undef.constant(low.data.bits + upper.bits) if is_undef else terms.concat(upper, low.data)
        is_number = terms.equals(low.object, NUMBER) | terms.equals(high.object, NUMBER)
        mixed = terms.ite(is_number, self.number, self.nothing)
        object = terms.ite(terms.eq(low.object, high.object), low.object, mixed)
        uniform = low.uniform and high.uniform and low.object is high.object and low.poison is high.poison
        return Chunk(data, object, low.poison | high.poison, uniform and (is_undef or upper is high.data))

    def choose(self, arms: list[tuple[Cond, Chunk]]) -> Chunk:
        terms = self._terms
        return Chunk(
            terms.cases((test, chunk.data) for test, chunk in arms),
            terms.cases((test, chunk.object) for test, chunk in arms),
            terms.any(*(test & chunk.poison for test, chunk in arms)),
            all(chunk.uniform for test, chunk in arms if not test.never),
        )

    def _opaque(
        self, memory: Memory, place: Place, definition: Callable[[], Chunk] | None, is_seam: bool = False
    ) -> Chunk:
        terms, size, at = self._terms, place.size.data, (place.object, place.address)
        varies, is_base = bool(memory.undef), isinstance(memory, Base)
        name = (memory.number, "seam") if is_seam else memory.number
        objects = NUMBER if memory.may_hold_numbers else NOTHING, self._last_object(memory)
        data = terms.unknown(("data", name, size, varies), 8 * size, *at, varies=varies)
        object = terms.bounded(("object", name, size, varies), OBJECT_BITS, *objects, *at, varies=varies)
        poison = terms.unknown(("poison", name, size, varies), 1, *at, varies=varies and not is_base)
        for node in (data, object, poison):
            self._undef.note_read(node)
            terms.seams.update([node] * is_seam)
        if definition:
            terms.definitions[data] = lambda: definition().data
            terms.definitions[object] = lambda: definition().object
            terms.definitions[poison] = lambda: terms.from_condition(definition().poison)
        is_clean = isinstance(memory, Base) and not memory.may_hold_poison
        return Chunk(data, object, terms.false if is_clean else terms.to_condition(poison), uniform=size == 1)

    @staticmethod
    def _last_object(memory: Memory) -> int:
        return memory.last_object if isinstance(memory, Base) else (1 << OBJECT_BITS) - 1
