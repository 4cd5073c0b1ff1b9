"""Searches path by path toward the edits of C code, for an input on which the two versions differ.

Each run leaves the branches that it did not take. The one that is nearest to an edit, and least often tried, is solved
for next. If its path rules it out, it is solved for again without the branches that could have gone either way.
Past an edit, the conditions that only one side has tested come first, and the values that may differ.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.model import Block, Function, Instruction
from burnish.semantics.interpreter.data import Unusable
from burnish.semantics.scenario import Behaviour, Ending
from burnish.smt.solver import Budget
from burnish.verify.testing.comparison import FinishedRun, RunComparison
from burnish.verify.testing.concolic import ConcolicRun
from burnish.verify.testing.distances import CALL, Distances
from burnish.verify.testing.inputs import TrialInputs, literals_of
from burnish.verify.testing.shadow_memory import joined
from burnish.verify.testing.tape import Choices, Shadow, Tape, TapedInputs, Variables

#: The interpreter's steps in one run of the source, at first and once a run has needed more.
_FUEL, MOST_FUEL = 3000, 20_000
#: The target has so many steps, and some for each that the source has taken.
_TARGET_FUEL = 600
#: What it costs to begin a query or a run, in steps.
_QUERY_STEPS = 30
#: The most work of the solver's on one check. A unit of it takes about as long as a step.
_QUERY_WORK = 2000
#: What each earlier attempt at an edge adds to its distance.
_RETRY = 10
#: What it adds that a run must come there by another path.
_DETOUR = 2
#: What it takes away that the two sides already take different ways.
_APART = 3
#: What it adds that the run has passed the same branch once more before.
_LATER_ITERATION = 0.5
#: What is infeasible on one path may well be feasible on the next, so it counts as only a part of an attempt.
_INFEASIBLE = 0.25
#: An entry seems one block farther from the edits for every so many steps that have not led there.
_STEPS_PER_BLOCK = 250
#: After a block that no run has entered before, so many decisions are tried afresh.
_FOLLOWED = 3
#: A run ends once one branch has depended on its inputs so often. Other inputs leave that loop sooner.
_PATIENCE = 12
_LONG_LIST, _MOST_ALONE = 128, 12
#: The fresh starts with random numbers, from each entry.
_RESTARTS = 3


class _Goal(NamedTuple):
    """That a condition hold after the first so many of a run's own."""

    inputs: TapedInputs
    condition: Shadow
    path: Sequence[Shadow | None]
    length: int
    #: The path without the conditions that another run may do without, and still come here.
    firm_path: Sequence[Shadow | None] | None = None


@dataclass(frozen=True)
class _Candidate:
    distance: float
    edge: Hashable
    start: Tape | _Goal
    entry: tuple[Function, Function]
    #: The decisions of its run before this one have been candidates already.
    first_new: int = 0
    fuel: int = _FUEL
    #: Whether it descends from inputs on which the two sides take different ways.
    is_apart: bool = False
    #: Whether its run may stay long in a loop that its inputs could end.
    is_patient: bool = False
    #: Whether it is to mend a run that is undefined, or in which an assertion fails.
    is_repair: bool = False

    def child(self, distance: float, edge: Hashable, start: Tape | _Goal, first_new: int) -> "_Candidate":
        return _Candidate(distance, edge, start, self.entry, first_new, self.fuel, self.is_apart, self.is_patient)


class DirectedSearch:
    def __init__(self, entries: Sequence[tuple[Function, Function]], changed: Collection[str]) -> None:
        """Runs start in the two versions of an entry, and aim at the symbols that have `changed`."""
        before, after = (function.module for function in entries[0])
        self._distances = Distances(before, after, changed, [old.name for old, _ in entries])
        edited = (module.functions.get(name) for name in sorted(changed) for module in (before, after))
        self._literals = literals_of(each for each in edited if each and each.is_definition)
        self._alg, self._order = Variables(), count()
        #: By edge, and whether the sides are apart.
        self._attempts: dict[tuple[Hashable, bool], float] = defaultdict(float)
        #: The steps that each entry has taken without coming to an edit.
        self._wasted = Counter[Function]()
        self._queue: list[tuple[float, int, _Candidate]] = []
        self._put_off: list[_Candidate] = []
        #: The inputs that have been run, and the paths that have been taken. Many goals lead to the same.
        self._tried: set[Hashable] = set()
        #: The choices that have mended a run. They stand in for zero in later runs, which would fail in the same way.
        self._remedies: Choices = {}
        self._entered, self._spent = set[Block](), 0
        self.unreached: set[Instruction] = set(self._distances.edits)
        for entry in reversed(entries):
            distance = CALL * self._distances.hops.get(entry[0].name, 0)
            for seed in range(_RESTARTS + 1):
                self._add(_Candidate(distance + _RETRY * seed, (entry, bool(seed)), Tape(seed=seed), entry))

    def _priority(self, candidate: _Candidate) -> float:
        retries, wasted = self._attempts[candidate.edge, candidate.is_apart], self._wasted[candidate.entry[0]]
        return candidate.distance - _APART * candidate.is_apart + _RETRY * retries + wasted // _STEPS_PER_BLOCK

    def _add(self, candidate: _Candidate) -> None:
        if candidate.distance < inf:
            heappush(self._queue, (self._priority(candidate), -next(self._order), candidate))

    def suspects(self, work: int, attempts: int, deadline: float | None) -> Iterator[tuple[str, TrialInputs]]:
        """Entries and inputs that seem to show a difference. It takes up where the last call ended.

        `work` counts the interpreter's steps and the solver's, and no edge gets more than so many `attempts`.
        """
        limit, budget = self._spent + work, Budget(_QUERY_WORK, deadline)
        while self._put_off:
            self._add(self._put_off.pop())
        while self._queue and self._spent < limit and not budget.is_late:
            priority, _, candidate = heappop(self._queue)
            if self._attempts[candidate.edge, candidate.is_apart] >= attempts:
                self._put_off.append(candidate)
            elif self._priority(candidate) > priority:
                self._add(candidate)
            elif (tape := self._tape(candidate, budget)) and (inputs := self._try(candidate, tape)):
                yield candidate.entry[0].name, inputs.copy()

    def _is_new(self, candidate: _Candidate, what: Hashable) -> bool:
        key = candidate.entry, candidate.fuel, candidate.is_apart, candidate.is_patient, what
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new

    def _tape(self, candidate: _Candidate, budget: Budget) -> Tape | None:
        goal, key = candidate.start, (candidate.edge, candidate.is_apart)
        if isinstance(goal, Tape):
            self._attempts[key] += 1
            return goal
        tape, work = goal.inputs.solved(goal.condition, list(filter(None, goal.path[: goal.length])), budget)
        self._spent += _QUERY_STEPS + work
        self._attempts[key] += 1 if tape else _INFEASIBLE
        if tape and candidate.is_repair:
            self._remedies = {**self._remedies, **goal.inputs.changes_in(tape)}
        if not tape and goal.firm_path:
            detour = goal._replace(path=goal.firm_path, firm_path=None)
            self._add(candidate.child(candidate.distance + _DETOUR, ("detour", candidate.edge), detour, 0))
        return tape and tape._replace(values={**self._remedies, **tape.values})

    def _try(self, candidate: _Candidate, tape: Tape) -> TapedInputs | None:
        """Run both sides, and add the candidates that they leave. It gives the inputs if the two differ."""
        if not self._is_new(candidate, tape.identity):
            return None
        (old, new), given = candidate.entry, []
        inputs = TapedInputs(old, self._literals, self._alg, tape)
        try:
            for parameter in old.arguments:
                inputs.choose_argument(parameter, old.module)
                given.append(inputs.latest if len(inputs.arguments[-1]) == 1 else None)
        except Unsupported:
            return None
        source = ConcolicRun(old, inputs, candidate.fuel, given, self._distances)
        source.patience = inf if candidate.is_patient else _PATIENCE
        before = self._finish(old, source)
        self.unreached -= source.reached.keys()
        self._wasted[old] += 0 if source.reached else candidate.fuel - source.fuel
        for key in ((each, candidate.is_apart) for edge in source.edges for each in (edge, ("detour", edge))):
            self._attempts[key] = max(self._attempts[key], 1)
        is_defined = before is not None and self._is_proper(before.behaviour)
        if self._is_new(candidate, tuple(each.taken.term for each in source.decisions)):
            is_refused = before is not None and self._is_refused(before.behaviour)
            self._add_alternatives(candidate, inputs, source, is_defined, is_refused)
        self._add_variants(candidate, inputs, source, is_defined)
        if before is None or not is_defined or not source.reached:
            return None
        fuel = min(2 * candidate.fuel, _TARGET_FUEL + 4 * (candidate.fuel - source.fuel))
        target = ConcolicRun(new, inputs, fuel, given, None)
        after = self._finish(new, target)
        self._add_differences(candidate, inputs, source, target)
        with suppress(Unsupported):
            if after and after.behaviour.ending is not Ending.OUT_OF_FUEL:
                return inputs if RunComparison(inputs, before, after).difference() else None
        return None

    def _is_proper(self, behaviour: Behaviour) -> bool:
        return behaviour.ending in (Ending.RETURNS, Ending.STOPS) and not self._is_refused(behaviour)

    def _is_refused(self, behaviour: Behaviour) -> bool:
        """An input on which an assertion fails is none that a caller may give, unless the edit is to that assertion."""
        at = behaviour.at
        return at is not None and at.callee == "__assert_fail" and not self._distances.is_edit(at)

    def _finish(self, function: Function, run: ConcolicRun) -> FinishedRun | None:
        fuel = run.fuel
        try:
            return FinishedRun(function, run, run.run())
        except (Unsupported, Unusable):
            return None
        finally:
            self._spent += fuel - run.fuel + _QUERY_STEPS

    def _add_alternatives(
        self, parent: _Candidate, inputs: TapedInputs, run: ConcolicRun, has_ended: bool, is_refused: bool
    ) -> None:
        path, edits = [each.taken for each in run.decisions], [number for number, _ in run.reached.values()]
        firm_path = [None if each.has_detour else each.taken for each in run.decisions]
        new_block = next((block for block in reversed(run.entered) if block not in self._entered), None)
        after_new = range(run.entered[new_block], run.entered[new_block] + _FOLLOWED) if new_block else ()
        self._entered.update(run.entered)
        repeats = Counter[Hashable]()
        for number, decision in enumerate(run.decisions):
            passed = [number - each for each in edits if each <= number]
            is_repair = not decision.is_branch or (is_refused and number == len(path) - 1)
            # Past an edit, a difference must travel on to an end, and a run that has failed must take another way.
            onward = min([*passed, inf if has_ended else len(path) - number]) + 1 if passed else inf
            for condition, distance, edge in decision.alternatives if number >= parent.first_new or is_repair else ():
                wanted, repeats[edge] = Shadow(condition, decision.taken.variables), repeats[edge] + 1
                # The sooner a loop is left, the shorter the run.
                delay = _LATER_ITERATION * (repeats[edge] - 1)
                goal = _Goal(inputs, wanted, path, number, firm_path if decision.is_branch else None)
                # A repair belongs to the step that needs it, however often other steps have needed the same.
                if is_repair:
                    has_got_further = number >= parent.first_new or not parent.is_repair
                    edge = (edge, parent.edge) if has_got_further else parent.edge
                # New code may have left a new state, as in a parser, from which an old branch leads elsewhere.
                if number in after_new and self._attempts[edge, parent.is_apart]:
                    edge, distance = (edge, new_block), distance + _DETOUR
                child = parent.child(min(distance, onward) + delay - 2 * is_repair, edge, goal, number + 1)
                self._add(replace(child, is_repair=True) if is_repair else child)

    def _add_variants(self, parent: _Candidate, inputs: TapedInputs, run: ConcolicRun, has_ended: bool) -> None:
        """The same path, but with a call that does not return, with more fuel or patience, or with longer lists."""
        tape, end, events = inputs.tape, len(run.decisions), [number for _, number in run.reached.values()]
        calls = [each.seen.visit.instruction for each in run.events if not has_ended]
        calls = [each for each in calls if each.callee != "__assert_fail"]
        if events and min(events) < len(calls) and tape.last_event is None:
            self._add(parent.child(CALL, ("stop", calls[-1]), tape._replace(last_event=len(calls) - 1), end))
        if run.fuel < 0 and parent.fuel < MOST_FUEL:
            distance = 3 * _RETRY if events else min(run.distance + _RETRY, 9 * _RETRY)
            self._add(replace(parent.child(distance, "fuel", tape, end), fuel=MOST_FUEL))
        if run.has_lost_patience:
            distance = 0 if parent.is_apart else _RETRY * (2 if events else 5)
            self._add(replace(parent.child(distance, "patience", tape, end), is_patient=True))
        if parent.is_apart and inputs.has_ended_list and tape.new_objects < _LONG_LIST:
            longer = parent.child(CALL, ("list", parent.edge), tape._replace(new_objects=_LONG_LIST), end)
            self._add(replace(longer, is_patient=True))

    def _add_differences(
        self, parent: _Candidate, inputs: TapedInputs, source: ConcolicRun, target: ConcolicRun
    ) -> None:
        def add(distance: float, edge: Hashable, condition: Shadow, path: list[Shadow], is_apart: bool) -> None:
            goal = _Goal(inputs, condition, path, len(path), [each if each in branches else None for each in path])
            child = parent.child(distance, (edge, is_apart), goal, first)
            self._add(replace(child, is_apart=is_apart))

        # What else a path demands keeps each pointer in its object, so two could never come to overlap.
        branches = {each.taken for run in (source, target) for each in run.decisions if each.is_branch}
        first = min(number for number, _ in source.reached.values())
        paths = [[each.taken for each in run.decisions] for run in (source, target)]
        for run, own, other in zip((source, target), paths, paths[::-1], strict=True):
            shared = {each.term for each in other}
            alone = [(number, each) for number, each in enumerate(run.decisions) if each.taken.term not in shared]
            for number, decision in reversed([*alone[:_MOST_ALONE], *alone[_MOST_ALONE:][-1:]]):
                for term, _, edge in decision.alternatives:
                    condition = Shadow(term, decision.taken.variables)
                    if run is target:
                        add(CALL / 2, edge, condition, own[:number], False)
                    add(-1, edge, condition, [*other, *own[:number]], True)
        for name, old in source.observed.items():
            new = target.observed.get(name, old)
            is_comparable = old.term != new.term and self._alg.bits(old.term) == self._alg.bits(new.term)
            if is_comparable and (unequal := joined(self._alg.ne(old.term, new.term), old, new)):
                add(-1, name, unequal, [*paths[0], *paths[1]], True)
