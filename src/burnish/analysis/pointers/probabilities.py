"""The transformation matrix of DaSilva's probabilistic pointer analysis: a row for each pointer.

What a load reads, a store writes or an indirect call reaches depends on the answer, so that is taken from the round
before. Each round is then one linear system. Nothing here needs to be sound: the may-sets have the last word.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping

from burnish.analysis.block_frequency import propagate_calls
from burnish.analysis.pointers.constraint_graph import UNKNOWN, fits
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.flow import Parameter, ValueFlow, actual_arguments
from burnish.analysis.pointers.matrix import Solution
from burnish.analysis.pointers.memory_ssa import MemoryVersion
from burnish.analysis.pointers.objects import LIBRARY, ObjectKind
from burnish.analysis.pointers.statements import (
    NO_TYPE_HINT,
    AccessedBytes,
    AddressOf,
    Barrier,
    CallConstraint,
    Load,
    Mix,
    Point,
    Resize,
    Shift,
    Store,
)
from burnish.analysis.pointers.strided_intervals import ANYWHERE, StridedInterval
from burnish.analysis.pointers.summaries import StoredValues, Summaries, SummarySlot
from burnish.analysis.pointers.type_filter import plausibility
from burnish.ir.graph import N
from burnish.ir.model import Function
from burnish.profile.format import Record
from burnish.profile.sites import encode

Row = dict[Hashable, float]
Shares = dict[AbstractObject, float]

#: The weight of what is possible, but for which nothing speaks.
RARE = 1e-6
#: The runs of a function that a profile never saw, or that only unknown code could call.
_HARDLY = 1e-3
#: Smaller shares of a pointer are not followed into memory.
_FOLLOWED = 1e-4


class Probabilities:
    """One round. Without an earlier one, pointers are taken to be spread evenly over their may-sets."""

    def __init__(self, flow: ValueFlow, earlier: Probabilities | None) -> None:
        self._flow, self._inclusion, self._memory = flow, flow.inclusion, flow.memory
        self._earlier = earlier._solution.solved if earlier else {}
        self._callees: dict[tuple[Instance, CallConstraint], dict[Instance, float]] = {}
        #: The calls that reach each instance through a pointer that may be anything.
        self._guessed_callers: dict[Instance, list[tuple[Instance, CallConstraint]]] = {}
        self._known_slots: dict[tuple[Instance, AccessedBytes], list[tuple[SummarySlot, float]]] = {}
        self.runs = self._count_runs()
        self.summaries = Summaries()
        self._record_stores()
        self._solution: Solution[Hashable] = Solution(self._row, None, lambda key: isinstance(key, tuple))
        self._solution.solve(self._pointers())

    def _pointers(self) -> Iterator[int]:
        for instance in self._inclusion.instances:
            body = instance.body
            nodes = [place.node for place in (*body.places.values(), *(access.place for access in body.accesses))]
            nodes += [effect.pointer for effect in body.effects if isinstance(effect, CallConstraint)]
            nodes += [item.source for item in body.definitions.values() if isinstance(item, Resize)]
            yield from (instance.base + node for node in dict.fromkeys(nodes) if node)

    def of(self, key: Hashable) -> Shares:
        """Where a node or a slot points when it is not null; empty if that is not known."""
        self._solution.solve([key])
        return _objects(self._solution.solved[key])

    def change(self) -> float:
        """The largest step that a probability has made since the round before."""
        solved = self._solution.solved
        pairs = ((solved[node], self._earlier.get(node, {})) for node in self._pointers())
        return max((abs(share - old.get(key, 0.0)) for new, old in pairs for key, share in new.items()), default=0.0)

    def times(self, instance: Instance, point: Point) -> float:
        return self.runs[instance] * instance.body.procedure.frequencies.block[point.block]

    # ---- What the round before says ----

    def _expected(self, node: int) -> Shares:
        may = self._flow.may(node)
        listed = dict.fromkeys(self._memory.objects[location] for location in sorted(may))
        shares = _objects(self._earlier.get(node, {}))
        shares = {
            each: share for each, share in shares.items() if each in listed or (UNKNOWN in may and each.has_escaped)
        }
        return shares or dict.fromkeys([self._memory.outside] if self._flow.is_vague(node) else listed, 1.0)

    def slots(self, instance: Instance, place: AccessedBytes) -> list[tuple[SummarySlot, float]]:
        if (instance, place) not in self._known_slots:
            self._known_slots[instance, place] = list(self._find_slots(instance.base + place.node, place))
        return self._known_slots[instance, place]

    def _find_slots(self, node: int, place: AccessedBytes) -> Iterator[tuple[SummarySlot, float]]:
        regions: dict[AbstractObject, list[StridedInterval]] = {}
        for target, region in self._memory.accessed(sorted(self._flow.may(node)), place.move):
            regions.setdefault(target, []).append(region)
        shares = {}
        for target, share in self._expected(node).items():
            if self._flow.is_vague(node):
                share *= plausibility(target.origin, place.tag)
                if target.has_escaped and fits(target.origin, ANYWHERE):
                    regions[target] = [ANYWHERE]
            if target in regions:
                shares[target] = share
        for target, share in _normalised(shares).items():
            for region in regions[target] if share > _FOLLOWED else ():
                yield SummarySlot(target, region, place.size, place.tag), share / len(regions[target])

    def _likely_callees(self, instance: Instance, call: CallConstraint) -> dict[Instance, float]:
        linked = instance.callees.get(call, {})
        if call.callee is not None:
            return {linked[call.callee]: 1.0}
        candidates = dict(linked)
        if call in instance.unknown_calls:
            escaped = (each for each in self._inclusion.shared.values() if each.has_escaped)
            candidates = {each.function: each for each in escaped if _suits(call, each.function)} | candidates
        observed = instance.body.procedure.observed_callees(call.instruction)
        seen = {function: observed[encode(function.name)] for function in candidates} if observed else {}
        expected = self._expected(instance.base + call.pointer)
        likely = {target.origin.function: share for target, share in expected.items() if _is_function(target)}
        weights = _normalised(seen) or _normalised({function: likely.get(function, 0.0) for function in candidates})
        return _normalised({callee: weights.get(function) or RARE for function, callee in candidates.items()})

    def _count_runs(self) -> dict[Instance, float]:
        calls: dict[Instance, dict[Instance, float]] = {}
        counted = {}
        for instance in self._inclusion.instances:
            procedure, calls[instance] = instance.body.procedure, {}
            if instance.context is None and isinstance(procedure.record, Record):
                counted[instance] = procedure.record.entries or _HARDLY
            for call in (effect for effect in instance.body.effects if isinstance(effect, CallConstraint)):
                self._callees[instance, call] = self._likely_callees(instance, call)
                for callee, share in self._callees[instance, call].items():
                    times = procedure.frequencies.block[call.at.block] * share
                    calls[instance][callee] = calls[instance].get(callee, 0.0) + times
                    if callee.function not in instance.callees.get(call, {}):
                        self._guessed_callers.setdefault(callee, []).append((instance, call))
        main = self._inclusion.program.main
        return propagate_calls(calls, counted, lambda each: 1.0 if main in (None, each.function) else _HARDLY)

    def _record_stores(self) -> None:
        record = self.summaries.record
        for target, values in self._inclusion.initial.items():
            for first in values:
                record(SummarySlot(target, first.region, first.size, first.tag), first.node, 1.0)
                record(SummarySlot(None, ANYWHERE, 1, first.tag), first.node, 1.0)
        for instance in self._inclusion.instances:
            for store in instance.body.effects:
                if isinstance(store, Store) and self._flow.may(value := instance.base + store.value):
                    times = self.times(instance, store.at)
                    record(SummarySlot(None, ANYWHERE, 1, store.place.tag), value, times)
                    for slot, share in self.slots(instance, store.place):
                        record(slot, value, times * share)

    # ---- The rows ----

    def _row(self, key: Hashable) -> Row | None:
        if isinstance(key, StoredValues):
            return dict(self.summaries.stored[key.slot])
        if isinstance(key, SummarySlot):
            return self._slot_row(key)
        if not isinstance(key, int):
            return None
        instance, statement = self._flow.producer(key) or (None, None)
        if instance is None or isinstance(statement, AddressOf):
            return {self._memory.objects[location]: 1.0 for location in self._memory.sets[key]} or {None: 1.0}
        base = instance.base
        match statement:
            case Mix():
                return _gathered((base + source, weight) for source, weight in statement.sources)
            case Shift():
                return {base + statement.source: 1.0}
            case Load():
                versions = self._flow.versions.reads.get(key, {})
                slots = self.slots(instance, statement.place)
                return _gathered((versions.get((slot.target, slot.region), slot), share) for slot, share in slots)
            case Parameter():
                return self._parameter_row(key, instance, statement)
            case CallConstraint():
                return self._result_row(instance, statement)
            case Resize():
                return self._resize_row(instance, statement)
            case MemoryVersion():
                return self._version_row(statement)
        return self._unknown()

    def _slot_row(self, slot: SummarySlot) -> Row:
        """Unknown memory that nothing is known to be stored in points to more of the same."""
        assert slot.target is not None
        if slot.target.origin is LIBRARY:
            return (self.summaries.row(slot) if slot.tag.member else {}) or {slot.target: 1.0}
        is_open = slot.target is self._memory.outside or slot.target.has_escaped
        return self.summaries.row(slot) or (self._unknown() if is_open else {})

    def _unknown(self) -> Row:
        """Once a set has saturated, `UNKNOWN` is mostly the program's own objects, and speaks for none of them."""
        return {} if self._memory.saturated else {self._memory.outside: 1.0}

    def _call_weight(self, caller: Instance, call: CallConstraint, callee: Instance) -> float:
        return self.times(caller, call.at) * self._callees[caller, call].get(callee, RARE)

    def _parameter_row(self, node: int, instance: Instance, parameter: Parameter) -> Row:
        guessed = actual_arguments(instance, node - instance.base, self._guessed_callers.get(instance, []))
        row = _gathered(
            (each.node, self._call_weight(each.caller, each.call, instance)) for each in parameter.actuals + guessed
        )
        if instance.function is self._inclusion.program.main:
            row[self._inclusion.object(LIBRARY)] = 1.0
        return row or (self._unknown() if instance.has_escaped else {None: 1.0})

    def _result_row(self, instance: Instance, call: CallConstraint) -> Row:
        callees = self._callees[instance, call].items()
        row = _gathered((callee.base + callee.body.result, share) for callee, share in callees)
        if (instance, call) in self._inclusion.allocations:
            expected = self._expected(instance.base + call.pointer)
            declared = sum(
                share for each, share in expected.items() if each.origin.function not in self._inclusion.shared
            )
            row[self._inclusion.allocations[instance, call]] = declared or RARE
        return row or self._unknown()

    def _resize_row(self, instance: Instance, resize: Resize) -> Row:
        """Its own blocks, resized again and again, say nothing about where they first came from."""
        source = instance.base + resize.source
        nulls = self._earlier.get(source, {}).get(None, 0.0)
        old = [
            (target, share * (1 - nulls))
            for target, share in _normalised(self._expected(source)).items()
            if target.origin.storage is ObjectKind.HEAP and target.origin is not resize.origin
        ]
        return _gathered([*old, (self._inclusion.object(resize.origin, instance), max(nulls, RARE))])

    def _version_row(self, version: MemoryVersion) -> Row:
        cell, instance, cause = version.cell, version.instance, version.cause
        entries: list[tuple[Hashable, float]] = []
        if isinstance(cause, Store):
            reach = self._flow.reaches(version, cause) * self._share(instance, cause.place, cell.target)
            entries.append((instance.base + cause.value, reach if cause.is_certain else reach / 2))
        elif isinstance(cause, CallConstraint):
            entries += [
                (node, self._callees[instance, cause].get(each, RARE)) for each, node in version.from_callees.items()
            ]
        if cause is None:
            entries += version.earlier
        elif not self._flow.is_replaced(version):
            entries.append((version.earlier[0][0], max(1 - sum(weight for _, weight in entries), RARE)))
        for (caller, call), node in (version.from_callers or {}).items():
            entries.append((node, self._call_weight(caller, call, instance)))
        if version.is_initial:
            entries += [(node, 1.0) for node in self._flow.initial_nodes(version) or [0]]
        if version.is_unsure:
            share = 1.0 if isinstance(cause, Barrier) and cause.is_reentry else RARE
            summary = SummarySlot(cell.target, cell.region, cell.size, NO_TYPE_HINT)
            entries.append((summary, share * (sum(weight for _, weight in entries) or 1.0)))
        return _gathered(entries)

    def _share(self, instance: Instance, place: AccessedBytes, target: AbstractObject) -> float:
        return sum(share for slot, share in self.slots(instance, place) if slot.target is target)


def _is_function(target: AbstractObject) -> bool:
    return target.origin.storage is ObjectKind.FUNCTION


def _suits(call: CallConstraint, function: Function) -> bool:
    site = call.instruction.site
    return (
        len(call.arguments) == len(function.arguments)
        if call.is_callback
        else site is not None and site.signature is function.signature
    )


def _gathered(entries: Iterable[tuple[Hashable, float]]) -> Row:
    row: Row = {}
    for key, weight in entries:
        if weight > 0:
            row[key] = row.get(key, 0.0) + weight
    return row


def _objects(columns: Mapping[Hashable, float]) -> Shares:
    return _normalised({column: share for column, share in columns.items() if isinstance(column, AbstractObject)})


def _normalised(weights: Mapping[N, float]) -> dict[N, float]:
    total = sum(weights.values())
    return {key: weight / total for key, weight in weights.items()} if total else {}
