"""Andersen's field-insensitive points-to analysis, solved by round-robin iteration over bit sets.

Each object has a bit for a pointer to it, and the next for an integer that was cast from such a pointer. Two more say
that a pointer was moved by an index that holds either. Data that is read there tells as much as the index does, as in
`digits[address & 15]`, and so holds the same addresses.
`FOREIGN` stands for all memory that unknown code can reach, so sets need not list the objects that have escaped.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from enum import Enum, auto

Node = Hashable


class Outside(Enum):
    """Memory that is not one of the program's objects."""

    FOREIGN = auto()
    #: What the C library owns or hands out, such as `argv` and a `FILE`. To store an address there is no escape.
    LIBRARY = auto()
    #: All constants that hold no address.
    CONSTANT = auto()
    #: Whatever lies at a large number that was not computed from the address of an object.
    NUMBER = auto()


_FORMS = 4
FOREIGN, LIBRARY, CONSTANT, NUMBER = (1 << _FORMS * index for index in range(len(Outside)))
#: The node of the addresses that the C library was given as numbers or text. Any memory outside may give them back.
EXPOSED: Node = object()


class Rule(Enum):
    COPY = auto()
    TO_INTEGER = auto()
    TO_POINTER = auto()
    #: Keeps the addresses that were cast to integers, and drops those whose bytes were merely read.
    ONLY_CAST = auto()
    #: From an index to the pointer that it moves.
    INDEX = auto()
    #: For a volatile access. A pointer that may have been made from a number may be a device's.
    OR_DEVICE = auto()
    #: What is loaded may be a pointer, such as a row of a table of strings. So it stays moved by the same indices.
    LOAD = auto()
    #: A load of what is surely no data.
    LOAD_POINTER = auto()
    STORE = auto()
    #: A store, except that `FOREIGN` takes nothing.
    STORE_WITHIN = auto()


def members(objects: int) -> Iterator[int]:
    while objects:
        lowest = objects & -objects
        yield lowest
        objects ^= lowest


class Solver:
    def __init__(self) -> None:
        self.sets: dict[Node, int] = defaultdict(int)
        self.bits: dict[Hashable, int] = {}
        #: For the bit of each object, what is stored in it.
        self.contents: dict[int, int] = defaultdict(int, {FOREIGN: FOREIGN, LIBRARY: LIBRARY})
        self.read_only = CONSTANT | NUMBER
        self.escaped = FOREIGN
        self._pointer_bits = self._address_bits = 0
        self._constraints: list[tuple[Rule, Node, Node]] = []
        for place in Outside:
            self.bit(place)

    def bit(self, key: Hashable) -> int:
        if key not in self.bits:
            self.bits[key] = 1 << _FORMS * len(self.bits)
            self._pointer_bits |= self.bits[key]
            self._address_bits |= self.bits[key] | self.bits[key] << 1
        return self.bits[key]

    def objects(self, addresses: int) -> int:
        """One bit for each object, whether its address is a pointer or an integer."""
        return (addresses | addresses >> 1) & self._pointer_bits

    def _indices(self, addresses: int) -> int:
        """The addresses in the indices that have moved a pointer."""
        return addresses >> 2 & self._address_bits

    def targets(self, node: Node) -> int:
        return self.objects(self.sets[node])

    def add(self, rule: Rule, target: Node, source: Node) -> Node:
        """The target of a store is its pointer, and so is the source of a load."""
        self._constraints.append((rule, target, source))
        return target

    def stored_in(self, objects: int) -> int:
        addresses = 0
        for each in members(objects):
            addresses |= self.contents[each]
        return addresses

    def reachable(self, objects: int) -> int:
        fresh = objects
        while fresh:
            fresh = self.objects(self.stored_in(fresh)) & ~objects
            objects |= fresh
        return objects

    def convert(self, rule: Rule, addresses: int) -> int:
        if rule is Rule.ONLY_CAST:
            return addresses & ~self._pointer_bits
        objects, indices = self.objects(addresses), self._indices(addresses)
        if rule is Rule.INDEX:
            return (addresses & self._address_bits | indices) << 2
        if rule is Rule.TO_INTEGER:
            return indices | objects << 1
        if rule is Rule.OR_DEVICE:
            return indices << 2 | objects | (FOREIGN if objects & (CONSTANT | NUMBER) else 0)
        if objects & (FOREIGN | LIBRARY):
            objects |= self.targets(EXPOSED)
        # Arithmetic may have led anywhere, so the pointer is never known to stay within the program's objects.
        return indices << 2 | objects | CONSTANT | (FOREIGN if objects & NUMBER else 0)

    def step(self) -> bool:
        """Apply every constraint once, and say whether any set grew."""
        sets, grew = self.sets, False
        loaded: dict[int, int] = {}
        stored: dict[int, int] = defaultdict(int)
        for rule, target, source in self._constraints:
            addresses = sets[source]
            if not addresses:
                continue
            if rule is Rule.STORE or rule is Rule.STORE_WITHIN:
                stored[self.targets(target) & ~(0 if rule is Rule.STORE else FOREIGN)] |= addresses
                continue
            if rule is Rule.LOAD or rule is Rule.LOAD_POINTER:
                objects, indices = self.objects(addresses), self._indices(addresses)
                if objects not in loaded:
                    loaded[objects] = self.stored_in(objects)
                addresses = loaded[objects] | indices << 2 | (indices if rule is Rule.LOAD else 0)
            elif rule is not Rule.COPY:
                addresses = self.convert(rule, addresses)
            if addresses & ~sets[target]:
                sets[target] |= addresses
                grew = True
        return self._store(stored) or grew

    def _store(self, stored: dict[int, int]) -> bool:
        escaped, grew = self.escaped, False
        for objects, addresses in stored.items():
            escaped |= self.objects(addresses) if objects & FOREIGN else 0
            grew |= self._fill(objects & ~FOREIGN, addresses)
        escaped = self.reachable(escaped)
        grew |= self._fill(escaped, FOREIGN) or escaped != self.escaped
        self.escaped = escaped
        return grew

    def _fill(self, objects: int, addresses: int) -> bool:
        lacking = [each for each in members(objects & ~self.read_only) if addresses & ~self.contents[each]]
        for each in lacking:
            self.contents[each] |= addresses
        return bool(lacking)
