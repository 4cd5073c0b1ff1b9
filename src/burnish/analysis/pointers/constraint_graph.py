"""The constraint graph of the inclusion analysis: nodes that hold sets of locations, and the cells of memory.

A location is a region of an object. The location `UNKNOWN` stands for outside memory and for every object that has
escaped, without listing them; such an object holds `UNKNOWN`, and whatever is stored in it escapes too. A set that
outgrows its limit is treated alike: its members escape, and it becomes `UNKNOWN`. That bounds the work for each node.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.objects import ESCAPED, LITERAL, AllocationSite, ObjectKind
from burnish.analysis.pointers.strided_intervals import ANYWHERE, Move, StridedInterval

Locations = set[int] | frozenset[int]
#: Told of the locations that a node has gained.
Listener = Callable[[Locations], None]

UNKNOWN = 0
ONLY_UNKNOWN = frozenset([UNKNOWN])
_EMPTY: frozenset[int] = frozenset()
#: Further pointers into an object may be anywhere in it, which ends cycles such as `p = &p->next`.
_MOST_LOCATIONS = 48


class SolverLimits(NamedTuple):
    widest_set: int
    #: How many locations may be passed along edges, in all.
    work: float = math.inf


class Exhausted(Exception):
    """The limit on work has been reached."""


class ConstraintGraph:
    def __init__(self, limits: SolverLimits, on_escape: Callable[[AbstractObject], None]) -> None:
        self.sets: list[Locations] = []
        #: The object and the region of each location.
        self.objects: list[AbstractObject] = []
        self.regions: list[StridedInterval] = []
        self.escaped: list[AbstractObject] = []
        #: The nodes that outgrew the limit.
        self.saturated: set[int] = set()
        self._widest_set, self._work_left = limits
        self._on_escape = on_escape
        self._successors: list[set[int] | None] = []
        self._listeners: dict[int, list[Listener]] = {}
        self._gains: dict[int, set[int]] = {}
        self._queue: deque[int] = deque()
        self._escaping: list[AbstractObject] = []
        self._moves: dict[tuple[int, Move], int | None] = {}
        self._accesses: dict[Move, dict[int, tuple[AbstractObject, StridedInterval] | None]] = {}
        self.outside = AbstractObject(ESCAPED, None)
        self.location(self.outside, ANYWHERE)
        #: What flows into the first of these nodes escapes. The second holds `UNKNOWN`.
        self.sink = self.new_nodes(2)
        self.unknown = self.sink + 1
        self.add(self.unknown, ONLY_UNKNOWN)

    def new_nodes(self, count: int = 1) -> int:
        self.sets += [_EMPTY] * count
        self._successors += [None] * count
        return len(self.sets) - count

    def location(self, target: AbstractObject, region: StridedInterval) -> int:
        if target.origin.storage in (ObjectKind.OUTSIDE, ObjectKind.FUNCTION) or target.origin is LITERAL:
            region = ANYWHERE
        if region not in target.locations and len(target.locations) >= _MOST_LOCATIONS:
            region = ANYWHERE
        if region not in target.locations:
            target.locations[region] = len(self.objects)
            self.objects.append(target)
            self.regions.append(region)
        return target.locations[region]

    def moved(self, locations: Iterable[int], move: Move) -> set[int]:
        """To form a pointer to a field beyond the end of an object is undefined, so those are dropped."""
        result = set()
        for location in locations:
            if (location, move) not in self._moves:
                target, region = self.objects[location], self.regions[location].moved(move)
                is_beyond = target.origin.size is not None and region.low > target.origin.size and not move.roams
                self._moves[location, move] = None if is_beyond else self.location(target, region)
            if (found := self._moves[location, move]) is not None:
                result.add(found)
        return result

    def add(self, node: int, locations: Locations) -> None:
        if node in self.saturated or node == self.sink:
            for location in locations:
                self.escape(self.objects[location])
            return
        known = self.sets[node]
        if locations <= known:
            return
        if len(known) + len(locations) > self._widest_set and len(known | locations) > self._widest_set:
            self.saturated.add(node)
            self.add(self.sink, known | locations)
            self.sets[node], gained = ONLY_UNKNOWN, {UNKNOWN}
            if node in self._gains:
                self._gains[node].clear()
        else:
            self.sets[node], gained = known | locations, set(locations - known)
        if node in self._gains:
            self._gains[node] |= gained
        else:
            self._gains[node] = gained
            self._queue.append(node)

    def connect(self, source: int, target: int) -> None:
        successors = self._successors[source]
        if successors is None:
            successors = self._successors[source] = set()
        if target not in successors:
            successors.add(target)
            if self.sets[source]:
                self.add(target, self.sets[source])

    def successors(self, node: int) -> Iterable[int]:
        return self._successors[node] or ()

    def listen(self, node: int, listener: Listener) -> None:
        self._listeners.setdefault(node, []).append(listener)
        if settled := self.sets[node] - self._gains.get(node, _EMPTY):
            listener(settled)

    def escape(self, target: AbstractObject) -> None:
        if not target.has_escaped and target is not self.outside:
            target.has_escaped = True
            self.escaped.append(target)
            self._escaping.append(target)

    def propagate(self) -> bool:
        """Pass on all that has been gained. False if there was nothing."""
        was_busy = bool(self._queue or self._escaping)
        while self._queue or self._escaping:
            if self._escaping:
                self._open(self._escaping.pop())
                continue
            node = self._queue.popleft()
            gained = self._gains.pop(node)
            listeners, successors = self._listeners.get(node, ()), self._successors[node] or ()
            self._work_left -= len(gained) * (len(listeners) + len(successors))
            if self._work_left < 0:
                raise Exhausted
            for listener in listeners:
                listener(gained)
            for successor in successors:
                self.add(successor, gained)
        return was_busy

    def _open(self, target: AbstractObject) -> None:
        for node in target.written.values():
            self.connect(node, self.sink)
        for node in target.read.values() if target.origin.is_writable else ():
            self.add(node, ONLY_UNKNOWN)
        self._on_escape(target)

    def _is_opaque(self, target: AbstractObject) -> bool:
        """The cells of an escaped heap object would say nothing that `UNKNOWN` does not."""
        return target is self.outside or (target.has_escaped and target.origin.storage is ObjectKind.HEAP)

    def reader(self, target: AbstractObject, region: StridedInterval, size: int) -> int:
        """The node of what a load of `size` bytes in this region may get."""
        if self._is_opaque(target):
            return self.unknown
        if (region, size) not in target.read:
            node = target.read[region, size] = self.new_nodes()
            for (other, other_size), written in target.written.items():
                if region.overlaps(size, other, other_size):
                    self.connect(written, node)
            if target.has_escaped and target.origin.is_writable:
                self.add(node, ONLY_UNKNOWN)
        return target.read[region, size]

    def writer(self, target: AbstractObject, region: StridedInterval, size: int) -> int:
        """The node into which a store of `size` bytes in this region puts its value."""
        if self._is_opaque(target):
            return self.sink
        if (region, size) not in target.written:
            node = target.written[region, size] = self.new_nodes()
            for (other, other_size), read in target.read.items():
                if region.overlaps(size, other, other_size):
                    self.connect(node, read)
            if target.has_escaped:
                self.connect(node, self.sink)
        return target.written[region, size]

    def contents(self, target: AbstractObject, region: StridedInterval, size: int) -> Locations:
        """What a load may get, once all has been propagated."""
        if self._is_opaque(target):
            return ONLY_UNKNOWN
        if (region, size) in target.read:
            return self.sets[target.read[region, size]]
        met = (node for place, node in target.written.items() if region.overlaps(size, *place))
        return set(ONLY_UNKNOWN if target.has_escaped else ()).union(*(self.sets[node] for node in met))

    def accessed(self, locations: Iterable[int], move: Move) -> list[tuple[AbstractObject, StridedInterval]]:
        """The regions that an access can touch without leaving its object."""
        known = self._accesses.setdefault(move, {})
        found = []
        for location in locations:
            if location not in known:
                target, region = self.objects[location], self.regions[location].moved(move)
                known[location] = (target, region) if fits(target.origin, region) else None
            if part := known[location]:
                found.append(part)
        return found


def fits(origin: AllocationSite, region: StridedInterval) -> bool:
    """Whether an access can start in this region of such an object."""
    return origin.storage is not ObjectKind.FUNCTION and (origin.size is None or region.low < origin.size)


def object_in(instance: Instance, origin: AllocationSite) -> AbstractObject:
    if origin not in instance.objects:
        instance.objects[origin] = AbstractObject(origin, instance)
    return instance.objects[origin]
