"""Marks the pointers that may come from type-punned integers, and so may point anywhere.

To follow such puns in the may-sets would merge most objects of a program that keeps buffers beside pointers. So only
their reach is traced, as if unknown code had every exposed object. A pointer that it touches may point anywhere.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from burnish.analysis.pointers.andersen import Andersen
from burnish.analysis.pointers.constraint_graph import UNKNOWN
from burnish.analysis.pointers.contexts import AbstractObject
from burnish.analysis.pointers.objects import LIBRARY, ObjectKind
from burnish.analysis.pointers.statements import (
    NOTHING,
    AddressOf,
    CallConstraint,
    IntToPointer,
    Load,
    Resize,
    Shift,
    Store,
)
from burnish.ir.graph import reachable


class _Leak(NamedTuple):
    """What this node points to may be reached through a rebuilt address."""

    node: int


#: A node that may hold a rebuilt address, an object that one may reach, or a leak.
_Suspect = int | AbstractObject | _Leak


class UnknownProvenance:
    def __init__(self, inclusion: Andersen) -> None:
        self._inclusion, self._memory = inclusion, inclusion.memory
        self._leads_to: dict[int, list[_Suspect]] = defaultdict(list)
        self._suspects: set[_Suspect] = set()
        #: Whether a call may go to a rebuilt address, and so run code in ways that were not analysed.
        self.has_stray_calls = False
        if self._may_lose_address():
            self._trace()

    def __contains__(self, node: int) -> bool:
        return node in self._suspects

    def _objects(self, nodes: Iterable[int]) -> set[AbstractObject]:
        locations = set[int]().union(*(self._memory.sets[node] for node in nodes))
        return {self._memory.objects[location] for location in locations}

    def _may_lose_address(self) -> bool:
        """Whether a pointer that may be made of numbers lacks an address that may have become one."""
        inclusion, memory = self._inclusion, self._memory
        exposed = {each for each in self._objects(inclusion.exposed.sources) if each.origin is not LIBRARY}
        withheld = exposed - self._objects(inclusion.cast_away.sources)
        if withheld and any(pun.is_ordinary for pun in inclusion.puns.put_together):
            return True
        if memory.escaped and any(not each.has_escaped and each is not memory.outside for each in withheld):
            return True
        return bool(exposed and (inclusion.puns.ambiguous_loads or inclusion.puns.ambiguous_copies))

    def _trace(self) -> None:
        inclusion, memory = self._inclusion, self._memory
        seeds: list[_Suspect] = [
            *inclusion.puns.ambiguous_loads,
            *inclusion.puns.ambiguous_copies,
            *inclusion.assembled,
        ]
        seeds += [*map(_Leak, inclusion.exposed.sources), *memory.escaped, *self._index_statements()]
        seeds += [node for node, locations in enumerate(memory.sets) if UNKNOWN in locations]
        self._suspects = reachable(seeds, self._successors)
        self.has_stray_calls = self._may_call_rebuilt()
        if self.has_stray_calls:
            self._suspects.update(set(range(len(memory.sets))).difference(self._named_addresses()))

    def _index_statements(self) -> list[int]:
        """Adds the edges that the inclusion graph lacks, and gives the pointers that are cast from numbers."""
        cast = []
        for instance in self._inclusion.instances:
            base, body = instance.base, instance.body
            for each in (*body.definitions.values(), *body.effects):
                if isinstance(each, Load):
                    self._leads_to[base + each.place.node].append(base + each.node)
                elif isinstance(each, Shift | Resize):
                    self._leads_to[base + each.source].append(base + each.node)
                elif isinstance(each, Store):
                    self._leads_to[base + each.place.node].append(_Leak(base + each.value))
                elif isinstance(each, IntToPointer):
                    cast.append(base + each.node)
        return cast

    def _successors(self, suspect: _Suspect) -> Iterable[_Suspect]:
        if isinstance(suspect, int):
            return [*self._memory.successors(suspect), *self._leads_to.get(suspect, ())]
        if isinstance(suspect, _Leak):
            return self._objects([suspect.node])
        readers = suspect.read.values() if suspect.origin.is_writable else ()
        return [*readers, *self._objects(suspect.written.values())]

    def _may_call_rebuilt(self) -> bool:
        calls = ((each.base, effect) for each in self._inclusion.instances for effect in each.body.effects)
        pointers = (
            base + call.pointer for base, call in calls if isinstance(call, CallConstraint) and call.callee is None
        )
        callees = [self._memory.sets[pointer] for pointer in pointers if pointer in self]
        objects = (each for each in self._suspects if isinstance(each, AbstractObject))
        functions = [each for each in objects if each.origin.storage is ObjectKind.FUNCTION]
        if all(each.has_escaped for each in functions):
            # A call that may reach unknown code already allows for these.
            return bool(functions) and any(UNKNOWN not in each for each in callees)
        return bool(callees or self._memory.escaped)

    def _named_addresses(self) -> Iterator[int]:
        """Those of variables and their parts, which no caller and no store can change."""
        for instance in self._inclusion.instances:
            named = {NOTHING}
            for node, each in instance.body.definitions.items():
                if isinstance(each, AddressOf) or (isinstance(each, Shift) and each.source in named):
                    named.add(node)
            yield from (instance.base + node for node in named)
