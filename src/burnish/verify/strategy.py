"""The order in which the ways of deciding a pair are tried."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, instruction_count
from burnish.semantics.value_attributes import argument_value_attributes, result_value_attributes
from burnish.verify.modular import prove_by_parts
from burnish.verify.unchecked import unchecked_statement
from burnish.verify.verdict import Assumptions, Judgement, Verdict
from burnish.verify.whole import HUGE, Attempt, decide, harm_from_undef, vacuous_proof

#: The bounds that are tried in turn when the user gives none, each only if the last was cheap.
_BOUNDS = (2, 4, 8, 16, 32)
_CHEAP_SECONDS = 0.15
#: The shares of the time that is left which the first bound and each later one may take.
_FIRST_SHARE = 0.5
_DEEPER_SHARE = 0.6
#: Up to this many instructions and with no loop, a function is first encoded whole. Otherwise a simulation is sought
#: first, in this share of the time; or in all of it, if there is no hope of encoding the function whole.
_TINY = 12
_SIMULATION_SHARE = 0.6
#: The share of the time for a proof in which changed callees are not inlined.
_PARTS_SHARE = 0.5
#: Up to this size a proof by simulation is followed by a look at whether the source always goes wrong.
_SMALL = 30
_DEMANDING = ("br", "switch", "udiv", "sdiv", "urem", "srem")
#: Reading through a history of memory recurses once for each write.
_RECURSION_LIMIT = 100_000


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Only for the proof: left raised, the limit would let deeply nested input overflow the stack of C code."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


@deep_recursion()
def judge(source: Function, target: Function, assumptions: Assumptions, deadline: float | None = None) -> Judgement:
    """Does `target` refine `source`? `deadline` is on the clock of `time.process_time`, and is kept only roughly."""
    if source.signature is not target.signature:
        return Judgement(Verdict.UNKNOWN, f"the types differ: {source.signature} and {target.signature}")
    attempt = Attempt(source, target, assumptions, deadline)
    return prove_by_parts(_with_share(attempt, _PARTS_SHARE), _judge) or _judge(attempt)


def _judge(attempt: Attempt) -> Judgement:
    if attempt.callees.is_all_unchanged():
        return Judgement(Verdict.PROVED, "it is unchanged, as is all that it refers to")
    judgement = _checked(attempt)
    if judgement.verdict in (Verdict.PROVED, Verdict.BOUNDED) and (doubt := _doubt_about_callees(attempt)):
        return Judgement(Verdict.UNKNOWN, doubt)
    return judgement


def _doubt_about_callees(attempt: Attempt) -> str | None:
    """What has changed, and was taken for outside code all the same, must be proved on its own."""
    callees = attempt.callees
    if name := callees.changed_out_of_sight():
        return f"not modelled: @{name}, which has changed and is weak or an alias"
    if callees.has_other_assembly():
        return "not modelled: the file's own assembly, which has changed"
    for name in callees.changed_behind_pointers():
        old, new = (side.module.functions[name] for side in (attempt.source, attempt.target))
        is_comparable = old.is_definition and new.is_definition and old.signature is new.signature
        if not is_comparable or _checked(replace(attempt, source=old, target=new)).verdict is not Verdict.PROVED:
            return f"@{name} may be called through a pointer, and the change to it is not proved"
    return None


def _checked(attempt: Attempt) -> Judgement:
    judgement = _in_turn(attempt)
    is_positive = judgement.verdict in (Verdict.PROVED, Verdict.BOUNDED)
    if is_positive and (statement := unchecked_statement(attempt.source, attempt.target)):
        return Judgement(Verdict.UNKNOWN, f"not modelled: {statement}")
    if judgement.verdict is Verdict.PROVED and _may_meet_undef(attempt):
        return harm_from_undef(_with_share(attempt, _FIRST_SHARE)) or judgement
    return judgement


def _may_meet_undef(attempt: Attempt) -> bool:
    """Whether the target has more uses of some kind that undef makes go wrong. C may not act on undef at all."""

    def demands(function: Function) -> Counter[str]:
        items = list(function.instructions())
        promised = ["noundef" for item in items if result_value_attributes(item).noundef]
        promised += ["result" for item in items if item.opcode == "ret" and "noundef" in function.result_attributes]
        passed = (
            argument_value_attributes(item, at) for item in items if item.site for at in range(len(item.arguments))
        )
        promised += ["argument" for promise in passed if promise.noundef]
        return Counter(promised + [item.opcode for item in items if item.opcode in _DEMANDING and item.operands])

    added = demands(attempt.target) - demands(attempt.source)
    is_cheap = instruction_count(attempt.target.blocks) <= HUGE
    return not attempt.assumptions.from_c and ("noundef" in added or (is_cheap and bool(added)))


def _in_turn(attempt: Attempt) -> Judgement:
    source, target = attempt.source, attempt.target
    has_loops = any(CFG(function).retreating_edges for function in (source, target))
    size = max(instruction_count(function.blocks) for function in (source, target))
    if not has_loops and size <= _TINY:
        judgement = _unrolled(attempt, has_loops)
        is_open = judgement.verdict in (Verdict.BOUNDED, Verdict.UNKNOWN) and not attempt.is_late
        proof = _simulated(attempt) if is_open else judgement
        return proof if proof.verdict is Verdict.PROVED else judgement
    proof = _simulated(attempt if size > HUGE else _with_share(attempt, _SIMULATION_SHARE))
    if proof.verdict is Verdict.PROVED and size <= _SMALL:
        return vacuous_proof(_with_share(attempt, _FIRST_SHARE)) or proof
    if proof.verdict is Verdict.PROVED or attempt.is_late:
        return proof
    judgement = _unrolled(attempt, has_loops)
    if judgement.verdict in (Verdict.BOUNDED, Verdict.UNKNOWN) and judgement.reason != proof.reason:
        return replace(judgement, reason=f"{judgement.reason}; for a proof, {proof.reason}")
    return judgement


def _simulated(attempt: Attempt) -> Judgement:
    """A callee is inlined if it has changed, or if only one side calls it; failing that, if one calls it less often."""
    from burnish.verify.simulation.prover import simulate

    source, target = attempt.source, attempt.target
    is_changed = cache(attempt.callees.is_changed)
    ours, theirs = (Counter(item.callee for item in function.instructions()) for function in (source, target))
    defined = {function.name for side in (source, target) for function in side.module.definitions()}
    uneven = {name for name in defined if ours[name] != theirs[name]} - {source.name}
    one_sided = {name for name in uneven if not ours[name] or not theirs[name]}
    # What only the target calls is most likely what it has inlined a caller of.
    choices = dict.fromkeys(map(frozenset, ({name for name in one_sided if ours[name]}, one_sided, uneven)))
    judgements = []
    for names in choices:

        def inlines(callee: Function, names: frozenset[str] = names) -> bool:
            return callee.name in names or is_changed(callee)

        judgements.append(simulate(source, target, attempt.assumptions, inlines, attempt.deadline))
        if judgements[-1].verdict is Verdict.PROVED:
            return judgements[-1]
    return judgements[0]


def _unrolled(attempt: Attempt, has_loops: bool) -> Judgement:
    if attempt.assumptions.unroll is not None:
        return _at_bound(attempt, attempt.assumptions.unroll)
    hurried = _with_share(attempt, _FIRST_SHARE) if has_loops else attempt
    first = _at_bound(hurried, _BOUNDS[0])
    if first.verdict is Verdict.BOUNDED or (has_loops and first.verdict is Verdict.UNKNOWN and hurried.is_late):
        return _deepen(attempt, first)
    return first


def _at_bound(attempt: Attempt, unroll: int) -> Judgement:
    """Callees that are the same on both sides are first taken for outside code, which is cheaper."""
    callees = attempt.callees
    attempt = replace(attempt, unroll=unroll)
    if callees.any_unchanged:
        judgement = _decide(replace(attempt, inlines=callees.is_changed))
        if judgement.verdict is not Verdict.UNKNOWN or attempt.is_late:
            return judgement
    return _decide(attempt)


def _decide(attempt: Attempt) -> Judgement:
    try:
        return decide(attempt)
    except Unsupported as construct:
        return Judgement(Verdict.UNKNOWN, f"not modelled: {construct}")


def _deepen(attempt: Attempt, best: Judgement) -> Judgement:
    """A difference is often quicker to find than its absence is to prove, so one more bound is always tried."""
    for unroll in _BOUNDS[1:]:
        started = time.process_time()
        judgement = _at_bound(_with_share(attempt, _DEEPER_SHARE), unroll)
        if judgement.verdict is not Verdict.BOUNDED:
            return best if judgement.verdict is Verdict.UNKNOWN else judgement
        best = judgement
        if time.process_time() - started > _CHEAP_SECONDS:
            break
    return best


def _with_share(attempt: Attempt, share: float) -> Attempt:
    """With only a part of the time that is left."""
    now = time.process_time()
    return attempt if attempt.deadline is None else replace(attempt, deadline=now + share * (attempt.deadline - now))
