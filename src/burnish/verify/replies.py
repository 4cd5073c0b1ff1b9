"""Guesses how the source should make its choices, given the target's. A good first guess leaves one plain query."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence

from burnish.smt.cegis import ExistsForall, SkolemTerms
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.alignment import Alignment, sample_value
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.values import AGAIN, Choice
from burnish.verify.placement import Rule

#: How many of the target's choices are tried for one of the source's.
_MOST_LIKELY = 12
_ESCAPE_SAMPLES = 4
_ESCAPE_WORK = 1000


def plan(source: Run, target: Run, probes: Sequence[Term], rules: Sequence[Rule]) -> ExistsForall:
    """`rules` say where the source may place its blocks."""
    alg, world = source.alg, source.world
    likely = _likely_terms(source, target)
    first = {choice: terms[0] if terms else alg.like(choice, 0) for choice, terms in likely.items()}
    _follow_moved_freezes(source, target, likely, first)
    replies = _place_blocks(source, target, first, rules)
    # Two draws from one value are compared only to see whether it is undef, so the source does best if they differ.
    if any(AGAIN in choice.path for choice in source.choices):
        draws = (choice for choice in source.choices if not choice.frozen)
        apart = {each.variable: alg.like(each.variable, -(AGAIN in each.path)) for each in draws}
        replies.insert(0, SkolemTerms({**replies[0].terms, **apart}, replies[0].given))
    if not source.accesses or any(AGAIN in choice.path for choice in source.choices):
        escape = _escape(source, replies[0], Budget(_ESCAPE_WORK))
        replies[:0] = [escape] if escape else []
    early = [choice.variable for choice in target.choices if choice.frozen]
    late = [choice.variable for choice in target.choices if not choice.frozen]
    return ExistsForall(
        inputs=[*world.inputs, *early],
        late_inputs=[*late, *probes],
        early_choices=[choice.variable for choice in source.choices if choice.frozen],
        late_choices=[choice.variable for choice in source.choices if not choice.frozen],
        replies=replies,
        candidates=_candidates(source, target, likely, replies),
    )


def _candidates(
    source: Run, target: Run, likely: dict[Term, list[Term]], replies: list[SkolemTerms]
) -> dict[Term, list[Term]]:
    """Besides the like choices of the target, a choice may need to be one of its values, or an input."""
    if not source.choices:
        return {}
    alg = source.alg
    lanes = [*target.result, *(lane for step in reversed(target.steps) for lane in step.value)]
    values = list(dict.fromkeys(_as_number(target, lane.value) for lane in lanes))
    # A frozen choice may not depend on what an observer draws.
    steady = alg.substitute(
        values, {each.variable: alg.like(each.variable, 0) for each in target.choices if not each.frozen}
    )
    pools: dict[tuple[bool, object], list[Term]] = {}
    for frozen, terms in ((True, steady), (False, values)):
        for term in (*terms, *source.world.inputs):
            pools.setdefault((frozen, term.sort()), []).append(term)
    candidates = {}
    for choice in source.choices:
        known = likely[choice.variable]
        if choice.origin == "address":
            known = [reply.terms[choice.variable] for reply in replies]
        elif choice.frozen or not known:
            known = known + pools.get((choice.frozen, choice.variable.sort()), [])[:_MOST_LIKELY]
        candidates[choice.variable] = list(dict.fromkeys(known))
    return candidates


def _as_number(run: Run, lane: Term) -> Term:
    return run.pointers.address(lane) if run.alg.bits(lane) == run.pointers.bits else lane


def _likely_terms(source: Run, target: Run) -> dict[Term, list[Term]]:
    """For each choice of the source, those of the target that have its origin, the likeliest first."""
    alg, alignment = source.alg, Alignment(source, target)
    groups: dict[tuple[str, int], list[Choice]] = {}
    for choice in target.choices:
        groups.setdefault((choice.origin, alg.bits(choice.variable)), []).append(choice)
    likely: dict[Term, list[Term]] = {}
    turns: Counter[Hashable] = Counter()
    for choice in source.choices:
        key = choice.origin, alg.bits(choice.variable)
        peers = [peer for peer in groups.get(key, []) if peer.frozen or not choice.frozen]
        if len(peers) > 1:
            partner = alignment.partner(choice, peers)
            # An instruction in a loop makes the same draw once in each iteration.
            repeats = [peer for peer in peers if peer.path == partner.path]
            partner = repeats[turns[key, choice.path] % len(repeats)]
            turns[key, choice.path] += 1
            peers.sort(key=lambda peer: (peer is not partner, -len(set(peer.path) & set(partner.path))))
        likely[choice.variable] = [peer.variable for peer in peers[:_MOST_LIKELY]]
    return likely


def _follow_moved_freezes(source: Run, target: Run, likely: dict[Term, list[Term]], first: dict[Term, Term]) -> None:
    """Where the target freezes an operand and the source the result, the source picks what that operand gives."""
    alg = source.alg
    frozen = {choice.thawed: choice.result for choice in target.choices if choice.thawed is not None}
    for choice in source.choices if frozen else ():
        if choice.thawed is not None:
            own = alg.substitute([choice.thawed], first)[0]
            moved = frozen[own] if own in frozen else alg.substitute([own], frozen)[0]
            if moved != own:
                first[choice.variable] = moved
                likely[choice.variable].insert(0, moved)


def _escape(source: Run, reply: SkolemTerms, budget: Budget) -> SkolemTerms | None:
    """Draws that make the source go wrong or return poison on a few sample inputs, and so perhaps on all."""
    alg, generator = source.alg, random.Random(0)
    poison = (
        alg.all(source.returned.guard, *(lane.poison for lane in source.result))
        if source.result and source.returned
        else alg.false
    )
    excused = alg.any(*source.faults, poison)
    draws = [choice.variable for choice in source.choices if not choice.frozen]
    if alg.substitute([excused], {draw: alg.like(draw, 0) for draw in draws})[0] == excused:
        return None
    solver = alg.solver()
    for _ in range(_ESCAPE_SAMPLES):
        inputs = source.world.inputs
        values = {
            each: alg.like(each, sample_value(generator, alg.bits(each))) if each.sort().is_bv() else alg.false
            for each in inputs
        }
        solver.add(*alg.substitute([excused], values))
    if solver.check(budget=budget) is not Answer.SAT:
        return None
    return SkolemTerms({**reply.terms, **{draw: solver.model_term(draw) for draw in draws}}, reply.given)


def _place_blocks(source: Run, target: Run, first: dict[Term, Term], rules: Sequence[Rule]) -> list[SkolemTerms]:
    """A block goes where the target's does. There is assumed to be room for it otherwise, and in a second place."""
    alg, world = source.alg, source.world
    placed = {number: local.placement.variable for number, local in source.locals.items() if local.placement}
    placed = {number: variable for number, variable in placed.items() if variable in first}
    if not placed:
        return [SkolemTerms(first)]
    alone = {number for number in placed if number not in target.locals}
    for number, variable in placed.items():
        first[variable] = (
            world.input("spare", alg.bits(variable)) if number in alone else target.locals[number].extent.start
        )
    elsewhere = {variable: world.input("spare", alg.bits(variable)) for variable in placed.values()}
    moved = [alg.ne(elsewhere[variable], first[variable]) for variable in placed.values()]
    return [
        SkolemTerms(first, tuple(rule.holds for rule in rules if alone.intersection(rule.locals))),
        SkolemTerms(first | elsewhere, (*(rule.holds for rule in rules), *moved)),
    ]
