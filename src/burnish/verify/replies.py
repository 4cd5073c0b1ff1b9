"""Guesses how the source should make its choices, given the target's. A good first guess leaves one plain query."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from burnish.smt.search import Game, Reply
from burnish.smt.solver import Term
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.values import Choice
from burnish.verify.placement import Rule

#: How many of the target's choices are tried for one of the source's.
_MOST_LIKELY = 12


def plan(source: Run, target: Run, probes: Sequence[Term], rules: Sequence[Rule]) -> Game:
    """`rules` say where the source may place its blocks."""
    alg, world = source.alg, source.world
    likely = _likely_terms(source, target)
    first = {choice: terms[0] if terms else alg.like(choice, 0) for choice, terms in likely.items()}
    replies = _place_blocks(source, target, first, rules)
    # Two draws from one value are compared only to see whether it is undef, so the source does best if they differ.
    seconds = [choice.variable for choice in source.choices if "again" in choice.path]
    if seconds:
        flipped = {choice.variable: alg.like(choice.variable, 0) for choice in source.choices if not choice.frozen}
        replies.append(Reply({**replies[0].terms, **flipped, **{each: alg.like(each, -1) for each in seconds}}))
    early = [choice.variable for choice in target.choices if choice.frozen]
    late = [choice.variable for choice in target.choices if not choice.frozen]
    return Game(
        inputs=[*world.inputs, *early],
        late_inputs=[*late, *probes],
        early_choices=[choice.variable for choice in source.choices if choice.frozen],
        late_choices=[choice.variable for choice in source.choices if not choice.frozen],
        replies=replies,
        candidates=_candidates(source, target, likely, replies),
    )


def _candidates(
    source: Run, target: Run, likely: dict[Term, list[Term]], replies: list[Reply]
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
    alg = source.alg
    groups: dict[tuple[str, int], list[Choice]] = {}
    for choice in target.choices:
        groups.setdefault((choice.origin, alg.bits(choice.variable)), []).append(choice)
    likely: dict[Term, list[Term]] = {}
    taken: dict[Choice, int] = {}
    for choice in source.choices:
        peers = groups.get((choice.origin, alg.bits(choice.variable)), [])
        peers = [peer for peer in peers if peer.frozen or not choice.frozen]
        if len(peers) > 1:
            peers = sorted(peers, key=lambda peer: (-_likeness(choice, peer), taken.get(peer, 0)))
        if peers:
            taken[peers[0]] = taken.get(peers[0], 0) + 1
        likely[choice.variable] = [peer.variable for peer in peers[:_MOST_LIKELY]]
    return likely


def _likeness(choice: Choice, peer: Choice) -> float:
    if choice.path == peer.path:
        return 2.0
    return SequenceMatcher(None, choice.path, peer.path, autojunk=False).ratio()


def _place_blocks(source: Run, target: Run, first: dict[Term, Term], rules: Sequence[Rule]) -> list[Reply]:
    """A block goes where the target's does. There is assumed to be room for it otherwise, and in a second place."""
    alg, world = source.alg, source.world
    placed = {number: local.placement.variable for number, local in source.locals.items() if local.placement}
    placed = {number: variable for number, variable in placed.items() if variable in first}
    if not placed:
        return [Reply(first)]
    alone = {number for number in placed if number not in target.locals}
    for number, variable in placed.items():
        first[variable] = (
            world.input("spare", alg.bits(variable)) if number in alone else target.locals[number].extent.start
        )
    elsewhere = {variable: world.input("spare", alg.bits(variable)) for variable in placed.values()}
    moved = [alg.ne(elsewhere[variable], first[variable]) for variable in placed.values()]
    return [
        Reply(first, tuple(rule.holds for rule in rules if alone.intersection(rule.locals))),
        Reply(first | elsewhere, (*(rule.holds for rule in rules), *moved)),
    ]
