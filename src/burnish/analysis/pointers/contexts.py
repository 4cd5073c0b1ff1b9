"""Calling contexts: which functions are analysed anew at each call, and the instances that result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from burnish.analysis.pointers.objects import AllocationSite
from burnish.analysis.pointers.statements import CallConstraint, Constraints
from burnish.analysis.pointers.strided_intervals import StridedInterval
from burnish.ir.graph import strongly_connected
from burnish.ir.model import Function

#: Contexts may multiply the statements by this, or bring a small program up to this many.
_GROWTH = 1.5
_SMALL_PROGRAM = 12_000
_SIZES = (1 << 30, 1024, 256, 128, 64, 32, 16, 8)


@dataclass(eq=False, repr=False, slots=True)
class Instance:
    """A body in one context. Its node `n` is the program's node `base + n`."""

    body: Constraints
    base: int
    #: The call that it was made for. None for the instance that all other calls share.
    context: tuple[Instance, CallConstraint] | None
    callers: list[tuple[Instance, CallConstraint]] = field(default_factory=list)
    callees: dict[CallConstraint, dict[Function, Instance]] = field(default_factory=dict)
    objects: dict[AllocationSite, AbstractObject] = field(default_factory=dict)
    #: The indirect calls that may reach code that is not analysed.
    unknown_calls: set[CallConstraint] = field(default_factory=set)
    #: Such code may call it: at any barrier, and in any thread.
    is_called_back: bool = False
    #: And may pass it any pointer that has escaped.
    has_escaped: bool = False

    @property
    def function(self) -> Function:
        return self.body.procedure.function

    def all_callers(self) -> list[Instance]:
        return [caller for caller, _ in self.callers]

    def all_callees(self) -> list[Instance]:
        return [callee for callees in self.callees.values() for callee in callees.values()]

    def is_within(self, function: Function) -> bool:
        instance = self
        while instance.function is not function:
            if instance.context is None:
                return False
            instance = instance.context[0]
        return True


@dataclass(eq=False, repr=False, slots=True)
class AbstractObject:
    """An origin in one context."""

    origin: AllocationSite
    owner: Instance | None
    has_escaped: bool = False
    #: The number of each location in it that a pointer may hold.
    locations: dict[StridedInterval, int] = field(default_factory=dict)
    #: For each region and size that is accessed, the node of what is stored there, or can be loaded from there.
    written: dict[tuple[StridedInterval, int], int] = field(default_factory=dict)
    read: dict[tuple[StridedInterval, int], int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.origin.name


@dataclass(frozen=True)
class ContextPlan:
    """The functions that get an instance for each call, with the statements that one costs, callees included."""

    costs: Mapping[Function, int]
    #: Indirect calls get instances of their own until the program has this many statements.
    budget: int


def plan_contexts(bodies: Mapping[Function, Constraints], is_library: bool) -> ContextPlan:
    """The largest size up to which all functions that are not recursive can be told apart within the budget."""
    calls = {
        function: [effect.callee for effect in body.effects if isinstance(effect, CallConstraint) and effect.callee]
        for function, body in bodies.items()
    }
    called = {callee for callees in calls.values() for callee in callees}
    # Outside code may call whatever a library exports, so each of those has a tree of contexts below it too.
    roots = {function for function in bodies if function not in called or (is_library and not function.is_local)}
    cycles = strongly_connected(bodies, calls.__getitem__)[::-1]
    budget = max(_SMALL_PROGRAM, int(_GROWTH * sum(body.size for body in bodies.values())))
    for largest in _SIZES:
        costs: dict[Function, int] = {}
        total = 0
        for cycle in cycles:
            for function in cycle:
                cost = bodies[function].size + sum(costs.get(callee, 0) for callee in calls[function])
                if cost <= largest and len(cycle) == 1 and function not in calls[function]:
                    costs[function] = cost
                if function not in costs or function in roots:
                    total += cost
        if total <= budget:
            return ContextPlan(costs, budget + budget // 4)
    return ContextPlan({}, 0)
