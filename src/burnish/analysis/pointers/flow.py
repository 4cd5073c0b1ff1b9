"""Sparse flow-sensitive points-to analysis: refines Andersen's may-sets along the value-flow graph.

Each round solves the graph afresh. Which cells a load reads, and whether a store replaces a cell's content, is decided
by the sets of the round before, so every round is sound, and sharper than the last.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from burnish.analysis.pointers.andersen import Andersen
from burnish.analysis.pointers.constraint_graph import UNKNOWN, Locations
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.memory_ssa import MemorySSA, MemoryVersion
from burnish.analysis.pointers.statements import CallConstraint, Definition, Load, Mix, Shift, Store, bindings
from burnish.analysis.pointers.strided_intervals import STAY, Move, StridedInterval
from burnish.analysis.pointers.unknown_provenance import UnknownProvenance
from burnish.ir.graph import invert, reachable


class ActualArgument(NamedTuple):
    """An argument that reaches a parameter."""

    caller: Instance
    call: CallConstraint
    node: int


@dataclass
class Parameter:
    actuals: list[ActualArgument]


def actual_arguments(
    callee: Instance, parameter: int, calls: Iterable[tuple[Instance, CallConstraint]]
) -> list[ActualArgument]:
    return [
        ActualArgument(caller, call, caller.base + argument)
        for caller, call in calls
        for argument, node in bindings(call, callee.body)
        if node == parameter
    ]


class Producer(NamedTuple):
    """What gives a node its value."""

    instance: Instance
    statement: Definition | CallConstraint | Parameter | MemoryVersion


@dataclass
class _Equation:
    """The node holds `fixed`, and what each of `sources` holds after `move`."""

    fixed: set[int]
    sources: list[int]
    move: Move = STAY


class ValueFlow:
    def __init__(self, inclusion: Andersen, provenance: UnknownProvenance) -> None:
        self.inclusion, self.memory, self._provenance = inclusion, inclusion.memory, provenance
        self.versions = MemorySSA(inclusion)
        self._producers: dict[int, Producer] = {}
        for instance in inclusion.instances:
            self._index(instance)
        self._refined: dict[int, Locations] = {}

    def _index(self, instance: Instance) -> None:
        body, base = instance.body, instance.base
        for node, definition in body.definitions.items():
            self._producers[base + node] = Producer(instance, definition)
        for effect in body.effects:
            if isinstance(effect, CallConstraint) and effect.result:
                self._producers[base + effect.result] = Producer(instance, effect)
        for node in filter(None, (*body.parameters, body.extra)):
            parameter = Parameter(actual_arguments(instance, node, instance.callers))
            self._producers[base + node] = Producer(instance, parameter)

    def producer(self, node: int) -> Producer | None:
        """None for a node that points nowhere."""
        version = self.versions.versions.get(node)
        return Producer(version.instance, version) if version else self._producers.get(node)

    def may(self, node: int) -> Locations:
        return self._refined.get(node, self.memory.sets[node])

    def is_vague(self, node: int) -> bool:
        """Whether the node may be `UNKNOWN` because some set has saturated."""
        return bool(self.memory.saturated) and UNKNOWN in self.may(node)

    def refine(self) -> bool:
        """One round. False if it changed nothing."""
        if not self.versions.reads:
            return False
        nodes = [*self._producers, *self.versions.versions]
        equations = {node: equation for node in nodes if (equation := self._equation(node))}
        users = invert(list(equations), lambda node: equations[node].sources)
        affected = reachable(self.versions.versions, users.__getitem__)
        sets: dict[int, Locations] = {node: set() for node in affected}
        pending = dict.fromkeys(sorted(affected, reverse=True))
        while pending:
            node, _ = pending.popitem()
            equation = equations[node]
            arriving = set().union(*(sets[each] if each in sets else self.may(each) for each in equation.sources))
            found = equation.fixed | (arriving if equation.move is STAY else self.memory.moved(arriving, equation.move))
            if found != sets[node]:
                sets[node] = found
                pending.update(dict.fromkeys(users[node]))
        has_changed = any(self.may(node) != found for node, found in sets.items())
        self._refined.update(sets)
        return has_changed

    def _equation(self, node: int) -> _Equation | None:
        """None where the inclusion analysis has the last word."""
        instance, statement = self.producer(node) or (None, None)
        if instance is None or node in self.memory.saturated:
            return None
        base = instance.base
        match statement:
            case Mix():
                return _Equation(set(), [base + source for source, _ in statement.sources])
            case Shift():
                return _Equation(set(), [base + statement.source], statement.move)
            case Load() if self.versions.cells:
                return self._load(node, instance, statement)
            case Parameter() if not instance.has_escaped and instance.function is not self.inclusion.program.main:
                return _Equation(set(), [actual.node for actual in statement.actuals])
            case CallConstraint() if statement.callee is not None:
                return _Equation(set(), [each.base + each.body.result for each in instance.callees[statement].values()])
            case MemoryVersion():
                return self._version(statement)
        return None

    def _load(self, node: int, instance: Instance, load: Load) -> _Equation:
        place, versions = load.place, self.versions.reads.get(node, {})
        pool = self.inclusion.assembled.get(node)
        equation = _Equation(set(), [] if pool is None else [pool])
        for cell in self.memory.accessed(self.may(instance.base + place.node), place.move):
            if cell in versions:
                equation.sources.append(versions[cell])
            else:
                equation.fixed |= self.memory.contents(*cell, place.size)
        return equation

    def _version(self, version: MemoryVersion) -> _Equation:
        cell, instance, cause = version.cell, version.instance, version.cause
        equation = _Equation(set(), [*version.from_callees.values(), *(version.from_callers or {}).values()])
        if version.is_unsure:
            equation.fixed |= self.memory.contents(cell.target, cell.region, cell.size)
        if version.is_initial:
            equation.sources += self.initial_nodes(version)
        if isinstance(cause, Store) and self.reaches(version, cause):
            equation.sources.append(instance.base + cause.value)
        if not self.is_replaced(version):
            equation.sources += [node for node, _ in version.earlier]
        return equation

    def initial_nodes(self, version: MemoryVersion) -> list[int]:
        cell = version.cell
        values = self.inclusion.initial.get(cell.target, ())
        return [value.node for value in values if value.region.overlaps(value.size, cell.region, cell.size)]

    def reaches(self, version: MemoryVersion, store: Store) -> float:
        """Of the locations in the cell's object that a store may write to, the share that meet the cell."""
        cell, place = version.cell, store.place
        regions = [region for target, region in self._written(version.instance, store) if target is cell.target]
        meeting = sum(region.overlaps(place.size, cell.region, cell.size) for region in regions)
        return meeting / len(regions) if meeting else 0.0

    def is_replaced(self, version: MemoryVersion) -> bool:
        """Whether the cell's earlier content is surely gone."""
        cell, instance, cause = version.cell, version.instance, version.cause
        if isinstance(cause, CallConstraint):
            is_sure = cause not in instance.unknown_calls and not cause.is_callback and cause.callee is not None
            return is_sure and bool(version.from_callees)
        if not isinstance(cause, Store) or not cause.is_certain or cause.place.size != cell.size:
            return False
        may_stray = instance.base + cause.place.node in self._provenance
        return not may_stray and set(self._written(instance, cause)) == {(cell.target, cell.region)}

    def _written(self, instance: Instance, store: Store) -> Iterable[tuple[AbstractObject, StridedInterval]]:
        place = store.place
        return self.memory.accessed(self.may(instance.base + place.node), place.move)
