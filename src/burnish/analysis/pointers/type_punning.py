"""Type punning: addresses whose bytes are read as numbers, and pointers whose bytes were written as numbers.

Numbers are not followed: arithmetic, tables and branches can all carry them. So an address that is read as one is
exposed, and a pointer that is read from them may be any that was exposed. C allows neither unless one of the two
accesses has no type of its own, as with characters, unions and `memcpy`.

Once an offset is lost, each access to a buffer seems to meet each pointer in the same object. Such a pun is ambiguous,
and is left to unknown_provenance.py.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from burnish.analysis.pointers.constraint_graph import ONLY_UNKNOWN, ConstraintGraph, Locations
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.objects import ObjectKind
from burnish.analysis.pointers.statements import AccessedBytes, Mix, Shift, Store, bindings
from burnish.analysis.pointers.strided_intervals import ROAM, UNBOUNDED, Move, StridedInterval
from burnish.ir.graph import reachable
from burnish.ir.types import ArrayType, PointerType, StructType, Type

#: In bytes. A longer access is a block copy, whose words are not told apart.
_WIDEST_VALUE = 16


class PartAccess(NamedTuple):
    """An access to a part of one object."""

    region: StridedInterval
    size: int
    is_typed: bool = False
    #: It goes through a pointer by which the program also reaches pointers, so it is meant for their bytes.
    is_recast: bool = False

    def meets(self, other: "PartAccess") -> bool:
        return self.region.overlaps(self.size, other.region, other.size)

    def puns(self, other: "PartAccess") -> bool:
        return not (self.is_typed and other.is_typed) and self.meets(other)


class Pun(NamedTuple):
    node: int
    #: As in a tagged union: an address is surely read as a number, or a pointer is read where both are stored.
    #: The second kind gets only the addresses of the first, and those that are cast. Any other gets all.
    is_ordinary: bool


Part = tuple[AbstractObject, PartAccess]
PartAccesses = dict[AbstractObject, set[PartAccess]]


class Pool:
    """Any place in the objects of some nodes. They wait until it is asked for, which in many programs it never is."""

    def __init__(self, memory: ConstraintGraph) -> None:
        self._memory = memory
        self.sources: dict[int, None] = {}
        self._node: int | None = None

    def add(self, source: int) -> None:
        if source not in self.sources:
            self.sources[source] = None
            if self._node is not None:
                self._memory.listen(source, self._gain)

    def node(self) -> int:
        if self._node is None:
            self._node = self._memory.new_nodes()
            for source in self.sources:
                self._memory.listen(source, self._gain)
        return self._node

    def admit_unknown(self) -> None:
        if self._node is not None:
            self._memory.add(self._node, ONLY_UNKNOWN)

    def _gain(self, locations: Locations) -> None:
        self._memory.add(self.node(), self._memory.moved(locations, ROAM))


class TypePunning:
    """Those that the may-sets allow so far."""

    def __init__(
        self,
        memory: ConstraintGraph,
        instances: Sequence[Instance],
        initial: Mapping[AbstractObject, set[PartAccess]],
        also_read: Iterable[tuple[Instance, AccessedBytes]],
        also_written: Iterable[tuple[Instance, AccessedBytes]],
    ) -> None:
        """The last two are accesses to numbers beyond those that the bodies list."""
        self._memory, self._instances = memory, instances
        self._holders = _holders(instances)
        self._addresses = self._touches(self._address_stores())
        for target, touches in initial.items():
            self._addresses.setdefault(target, set()).update(touches)
        self._read = [*also_read, *((each, place) for each in instances for place in each.body.numbers_read)]
        written = ((each, place) for each in instances for place in each.body.numbers_written)
        self._numbers = self._touches([*also_written, *written])
        self._copies = [(each, *copy) for each in instances for copy in each.body.copies]
        self._holds_address, self._meets_numbers = cache(self._find_address), cache(self._find_numbers)
        while self._copy_numbers():
            pass
        #: The nodes of the loads that may make an address out of numbers, and of those that only ambiguously may.
        self.put_together: list[Pun] = []
        self.ambiguous_loads: list[int] = []
        self._sort_loads()

    def taken_apart(self) -> Iterator[Pun]:
        """The nodes of the addresses that may be read as numbers."""
        for target, touches in self._touches(self._read).items():
            if target is self._memory.outside or target.has_escaped:
                yield Pun(self._memory.unknown, False)
                continue
            for store in self._addresses.get(target, ()):
                node = target.written.get((store.region, store.size))
                if node is not None and (numbers := list(filter(store.puns, touches))):
                    yield Pun(node, any(_is_definite(target, store, number) for number in numbers))

    @cached_property
    def ambiguous_copies(self) -> set[AbstractObject]:
        """The objects into which only an ambiguous pun copies numbers."""
        return {
            target
            for instance, destination, source in self._copies
            if False in self._definiteness(self._parts(instance, source))
            for target, _ in self._parts(instance, destination)
        }

    def _sort_loads(self) -> None:
        for instance in self._instances:
            for node, place in instance.body.pointers_read.items():
                parts = self._parts(instance, place) if node in instance.body.definitions else []
                if self._read_numbers(parts):
                    shared = (part for part in parts if not _is_local_pointer(part[0]))
                    is_ordinary = any(self._holds_address(*part) for part in shared)
                    self.put_together.append(Pun(instance.base + node, is_ordinary))
                elif False in self._definiteness(parts):
                    self.ambiguous_loads.append(instance.base + node)

    def _copy_numbers(self) -> bool:
        """False if no copy takes numbers to a new place."""
        self._meets_numbers.cache_clear()
        waiting, has_grown = [], False
        for instance, destination, source in self._copies:
            if not self._read_numbers(self._parts(instance, source)):
                waiting.append((instance, destination, source))
                continue
            for target, touch in self._parts(instance, destination):
                has_grown |= touch not in self._numbers.setdefault(target, set())
                self._numbers[target].add(touch)
        self._copies = waiting
        return has_grown

    def _read_numbers(self, parts: list[Part]) -> bool:
        """An ambiguous pun counts if no address is stored in any of the parts."""
        definiteness = self._definiteness(parts)
        return True in definiteness or (False in definiteness and not any(self._holds_address(*part) for part in parts))

    def _definiteness(self, parts: list[Part]) -> set[bool | None]:
        return {self._meets_numbers(*part) for part in parts if part[0] in self._numbers}

    def _find_numbers(self, target: AbstractObject, read: PartAccess) -> bool | None:
        """True for a definite pun, False for an ambiguous one, and None for none."""
        return max(
            (_is_definite(target, read, each) for each in self._numbers[target] if read.puns(each)), default=None
        )

    def _find_address(self, target: AbstractObject, read: PartAccess) -> bool:
        is_open = target is self._memory.outside or target.has_escaped
        return is_open or any(map(read.meets, self._addresses.get(target, ())))

    def _address_stores(self) -> Iterator[tuple[Instance, AccessedBytes]]:
        """Null counts as an address."""
        for instance in self._instances:
            for store in (each for each in instance.body.accesses if isinstance(each, Store)):
                is_word = not store.place.tag.is_integer and store.place.size <= _WIDEST_VALUE
                if is_word or self._memory.sets[instance.base + store.value]:
                    yield instance, store.place

    def _parts(self, instance: Instance, place: AccessedBytes) -> list[Part]:
        accessed = self._memory.accessed(self._memory.sets[instance.base + place.node], place.move)
        return [
            (target, PartAccess(region, place.size, place.tag.type_name is not None)) for target, region in accessed
        ]

    def _touches(self, places: Iterable[tuple[Instance, AccessedBytes]]) -> PartAccesses:
        """Many places differ only in their pointer, so those are taken together."""
        locations: dict[tuple[Move, int, bool, bool], set[int]] = {}
        for instance, place in places:
            is_recast = place.size == 1 and not place.tag.member and instance.base + place.node in self._holders
            key = place.move, place.size, place.tag.type_name is not None, is_recast
            locations.setdefault(key, set()).update(self._memory.sets[instance.base + place.node])
        found: PartAccesses = {}
        for (move, size, is_typed, is_recast), each in locations.items():
            for target, region in self._memory.accessed(each, move):
                found.setdefault(target, set()).add(PartAccess(region, size, is_typed, is_recast))
        return found


def _holders(instances: Sequence[Instance]) -> set[int]:
    """The nodes through which pointers are accessed, and all that these become by steps and calls alone."""
    holders: list[int] = []
    becomes: dict[int, list[int]] = defaultdict(list)
    for instance in instances:
        base, body = instance.base, instance.body
        places = [*body.pointers_read.values(), *(each.place for each in body.accesses if isinstance(each, Store))]
        holders += [base + place.node for place in places if place.tag.type_name and not place.tag.is_integer]
        for definition in body.definitions.values():
            if isinstance(definition, Shift) and not definition.move.offset:
                becomes[base + definition.source].append(base + definition.node)
            for source, _ in definition.sources if isinstance(definition, Mix) else ():
                becomes[base + source].append(base + definition.node)
        for caller, call in instance.callers:
            for argument, parameter in bindings(call, body):
                becomes[caller.base + argument].append(base + parameter)
    return reachable(holders, becomes.__getitem__)


def _is_definite(target: AbstractObject, address: PartAccess, number: PartAccess) -> bool:
    """Both offsets are known, or there is no buffer for which the numbers could be meant."""
    if max(address.size, number.size) > _WIDEST_VALUE:
        return _is_all_pointers(target.origin.type)
    if number.is_recast or UNBOUNDED not in (address.region.high, number.region.high):
        return True
    return target.origin.type is not None and not _has_buffer(target.origin.type)


def _is_local_pointer(target: AbstractObject) -> bool:
    return target.origin.storage is ObjectKind.STACK and _is_all_pointers(target.origin.type)


@cache
def _is_all_pointers(type: Type | None) -> bool:
    if isinstance(type, StructType):
        return all(map(_is_all_pointers, type.fields))
    return _is_all_pointers(type.element) if isinstance(type, ArrayType) else isinstance(type, PointerType)


@cache
def _has_buffer(type: Type) -> bool:
    """Whether a struct in it has an array of numbers."""
    if isinstance(type, ArrayType):
        return _has_buffer(type.element)
    fields = type.fields if isinstance(type, StructType) else ()
    return any(not _is_all_pointers(each) if isinstance(each, ArrayType) else _has_buffer(each) for each in fields)
