"""The order in which certificates are tried for one pair of functions, and for the callees that its proof assumes."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from burnish.errors import Unsupported
from burnish.ir.debuginfo import position
from burnish.ir.model import Function, instruction_count
from burnish.ir.module import Module
from burnish.ir.values import Symbol
from burnish.verify.kernel.callees import Callees
from burnish.verify.kernel.certificate import Unrolled
from burnish.verify.kernel.check import Checker, Proof, Refinement, conclude, refine_by_regions
from burnish.verify.kernel.run import Rejected
from burnish.verify.search.layout import Layout, layouts
from burnish.verify.search.loop_alignment import Plan
from burnish.verify.search.regions import region_choices
from burnish.verify.search.simulation import Quantified, ReadingOnce, find_simulation, follow
from burnish.verify.verdict import Assumptions
from burnish.workers.cpu_timeout import OutOfTime

#: In instructions. There is little hope for the exists-forall query of a larger function.
_LARGEST_QUANTIFIED = 120
#: The same for a proof with loops, which that query gives only if each is left within a few iterations.
_LARGEST_WITH_LOOPS = 40
#: The share of the time for a proof in which changed callees are not inlined.
_MODULAR_SHARE = 0.5
#: The share for a proof of the edited regions alone.
_LOCAL_SHARE = 0.4
#: The exists-forall query follows loops for this many iterations, and then has only so much of the solver's work.
_ITERATIONS, _WORK_WITH_LOOPS = 4, 5000


class NoProof(Exception):
    """Its message says why."""


@dataclass(frozen=True)
class Problem:
    source: Function
    target: Function
    assumptions: Assumptions
    #: On the clock of `time.process_time`.
    deadline: float | None = None
    #: The changed callees that are taken to have proofs of their own.
    assumed: frozenset[str] = frozenset()

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.process_time() > self.deadline

    def with_share(self, share: float) -> "Problem":
        """With only a part of the time that is left."""
        now = time.process_time()
        return self if self.deadline is None else replace(self, deadline=now + share * (self.deadline - now))

    def within(self, seconds: float) -> "Problem":
        """With at most so much time, if it has any limit."""
        return (
            self if self.deadline is None else replace(self, deadline=min(self.deadline, time.process_time() + seconds))
        )

    def checker(self, layout: Layout) -> Checker:
        return Checker(self.source, self.target, self.assumptions, layout, self.deadline, self.assumed)


def prove(problem: Problem) -> Proof:
    """Raises NoProof. Each edited callee is first proved by itself, and inlined only if that fails."""
    source, target = problem.source, problem.target
    if Callees(source, target).is_recursive():
        problem = replace(problem, assumptions=problem.assumptions.generalised())
    is_edit = source.module is not target.module and source.name == target.name
    edited = Callees(source, target).edited_bodies() - {source.name} if is_edit else frozenset()
    if edited:
        try:
            return _with_parts(replace(problem.with_share(_MODULAR_SHARE), assumed=edited))
        except NoProof:
            pass
    return _with_parts(problem)


def _with_parts(problem: Problem) -> Proof:
    general = problem.assumptions.generalised()
    before, after = problem.source.module, problem.target.module
    known = _known_parts(before, after, general, problem.assumed)

    def add_parts(names: frozenset[str], parts: dict[str, Refinement]) -> None:
        for name in sorted(names):
            old, new = before.functions[name], after.functions[name]
            if name not in known and old.is_definition and new.is_definition:
                assumed = problem.assumed and (problem.assumed & Callees(old, new).edited_bodies()) - {name}
                try:
                    known[name] = refine(Problem(old, new, general, problem.deadline, assumed))
                except NoProof:
                    known.update({} if problem.is_late else {name: None})
            if (part := known.get(name)) is None:
                raise NoProof(f"@{name} may be called, and the change to it is not proved")
            if name not in parts:
                parts[name] = part
                add_parts(part.assumed, parts)

    parts: dict[str, Refinement] = {}
    add_parts(problem.assumed, parts)
    refinement = refine(problem)
    add_parts(refinement.assumed, parts)
    if proof := conclude(refinement, parts):
        return proof
    raise NoProof("the proofs of its callees do not fit together")


@lru_cache(maxsize=8)
def _known_parts(
    before: Module, after: Module, assumptions: Assumptions, _: frozenset[str]
) -> dict[str, Refinement | None]:
    """Each function's refinement, if it has one. All the callers in one worker share it."""
    return {}


def refine(problem: Problem) -> Refinement:
    if problem.assumptions.from_c and (local := _by_regions(problem.with_share(_LOCAL_SHARE))):
        return local
    return _refine_whole(problem)


def _by_regions(problem: Problem) -> Refinement | None:
    """With only the code around the edits executed."""
    source, target = problem.source, problem.target
    callees = Callees(source, target, problem.assumed)
    used = {each.name for side in (source, target) for each in side.users() if isinstance(each, Symbol)}
    choose = partial(region_choices, changed={name for name in used if not callees.are_same([name])})

    def refine_region(old: Function, new: Function, assumptions: Assumptions) -> Refinement | None:
        with suppress(NoProof):
            part = _refine_whole(replace(problem, source=old, target=new, assumptions=assumptions))
            return None if part.is_vacuous else part
        return None

    with suppress(Unsupported):
        return refine_by_regions(source, target, problem.assumptions, problem.assumed, choose, refine_region)
    return None


def _refine_whole(problem: Problem) -> Refinement:
    reasons = []
    for layout in layouts(problem.source, problem.target):
        try:
            return _refine(problem.checker(layout), find_simulation, Unrolled(_ITERATIONS))
        except Unsupported as construct:
            reasons.append(f"not modelled: {construct}")
        except Rejected as failure:
            at = failure.obligation.at
            place = at and (
                f"at {position(at)}" if problem.assumptions.from_c else f"in block {at.block!r} of the target"
            )
            reasons.append(f"{failure} ({place})" if place else str(failure))
        except OutOfTime:
            raise NoProof("out of time") from None
    raise NoProof(reasons[0])


def _refine(checker: Checker, search: Callable[[Checker], Refinement], unrolling: Unrolled) -> Refinement:
    context = checker.context
    try:
        return search(checker)
    except Rejected as failure:
        size = max(instruction_count(side.function.blocks) for side in (context.source, context.target))
        has_loops = context.source.cfg.loops or context.target.cfg.loops
        largest = _LARGEST_WITH_LOOPS if has_loops and not unrolling.truncates else _LARGEST_QUANTIFIED
        if not context.is_nondeterministic or context.assumptions.from_c or size > largest:
            raise
        work = _WORK_WITH_LOOPS if has_loops else None
        if context.undef.readings and not has_loops:
            plan = Plan.uniform(context.source.cfg, context.target.cfg, unrolling)
            with suppress(Rejected):
                return follow(checker, plan, ReadingOnce)
        for around_calls in (False, True) if checker.has_calls and context.has_choices else (False,):
            with suppress(Rejected, Unsupported):
                return checker.check(Quantified(unrolling, work, around_calls))
        raise failure from None


def unrolled(problem: Problem, iterations: int) -> Refinement | None:
    """The refinement of the runs in which each loop goes round at most so often. It may turn out to cover all runs."""
    treatment = Unrolled(iterations + 1, truncates=True)
    try:
        checker = problem.checker(next(layouts(problem.source, problem.target)))
        return _refine(
            checker,
            partial(follow, plan=Plan.uniform(checker.context.source.cfg, checker.context.target.cfg, treatment)),
            treatment,
        )
    except (Unsupported, Rejected, OutOfTime):
        return None
