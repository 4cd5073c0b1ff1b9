"""The symbolic state at one point of a function, and how states meet where control flow does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from burnish.ir.values import Value
from burnish.semantics.table import Lane
from burnish.smt.solver import Term
from burnish.verify.encoding.lifetimes import Frees, MergedFrees
from burnish.verify.encoding.memory import Escaped, History, Merged, union
from burnish.verify.encoding.values import Symbolic

if TYPE_CHECKING:
    from burnish.verify.encoding.world import World


@dataclass(slots=True)
class State:
    #: The condition under which control is here. It ignores undefined behaviour on the way.
    guard: Term
    values: dict[Value, Symbolic]
    memory: History
    private_memory: History
    frees: Frees
    #: The length of the trace so far.
    events: Term
    #: Of the function's own blocks, by number. These two maps are shared between states: replace, never change them.
    alive: dict[int, Term] = field(default_factory=dict)
    escaped: dict[int, Term] = field(default_factory=dict)

    def fork(self, guard: Term) -> State:
        return replace(self, guard=guard, values=dict(self.values))

    def under(self, guard: Term) -> State:
        """This state under a narrower guard, only for looking at."""
        return self if guard == self.guard else replace(self, guard=guard)

    def become(self, other: State) -> None:
        """Take over all but the values, as a caller does when its callee returns."""
        self.guard, self.memory, self.private_memory = other.guard, other.memory, other.private_memory
        self.frees, self.events, self.alive, self.escaped = other.frees, other.events, other.alive, other.escaped

    @property
    def reachable_locals(self) -> Escaped:
        return tuple(sorted(self.escaped.items(), key=lambda entry: entry[0]))


def merge(world: World, states: Sequence[State]) -> State:
    """The state that is each of `states` under its guard. Only values that all of them have are kept."""
    merged = states[-1]
    for state in reversed(states[:-1]):
        merged = _merge_two(world, state, merged)
    return merged


def _merge_two(world: World, first: State, second: State) -> State:
    alg, when = world.alg, first.guard

    def history(a: History, b: History) -> History:
        return a if a is b else world.share(Merged, when, a, b)

    def conditions(a: dict[int, Term], b: dict[int, Term]) -> dict[int, Term]:
        return a if a is b else {key: alg.branch(when, a.get(key, alg.false), b.get(key, alg.false)) for key in a | b}

    values = {}
    for name, mine in first.values.items():
        theirs = second.values.get(name)
        if theirs is not None:
            values[name] = mine if mine is theirs else _merge_values(world, when, mine, theirs)
    return State(
        alg.either(first.guard, second.guard),
        values,
        history(first.memory, second.memory),
        history(first.private_memory, second.private_memory),
        first.frees if first.frees is second.frees else world.share(MergedFrees, when, first.frees, second.frees),
        alg.ite(when, first.events, second.events),
        conditions(first.alive, second.alive),
        conditions(first.escaped, second.escaped),
    )


def _merge_values(world: World, when: Term, first: Symbolic, second: Symbolic) -> Symbolic:
    alg = world.alg
    lanes = (
        Lane(
            alg.ite(when, a.value, b.value), a.poison if a.poison == b.poison else alg.branch(when, a.poison, b.poison)
        )
        for a, b in zip(first.lanes, second.lanes, strict=True)
    )
    return Symbolic(tuple(lanes), union(first.undefs, second.undefs))
