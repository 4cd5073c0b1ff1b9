"""The search for a simulation: rounds of guessing and checking, until a round passes or no guess is left."""

from collections.abc import Callable
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Function, Instruction
from burnish.verify.simulation.alone import Mismatch
from burnish.verify.simulation.callees import inlined, learn_from_target
from burnish.verify.simulation.claims import CallClaims, unjustified_claim
from burnish.verify.simulation.context import Round, World
from burnish.verify.simulation.entries import make_reducible
from burnish.verify.simulation.facts import Effort, Facts
from burnish.verify.simulation.headers import unsink
from burnish.verify.simulation.invariants import Detail, Guesses, Pruned
from burnish.verify.simulation.plans import Plan, plans
from burnish.verify.simulation.queries import OutOfTime
from burnish.verify.simulation.source import SourceWalker
from burnish.verify.simulation.target import TargetWalker, Unproved
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: In a function of more instructions or loops than this, bounds on counters are guessed only once they are missed.
_SMALL = 150
_FEW_LOOPS = 3


class _Failure(NamedTuple):
    reason: str
    at: Instruction | None = None

    def __str__(self) -> str:
        return f"{self.reason} (in block {self.at.block!r} of the target)" if self.at else self.reason


def simulate(
    source: Function,
    target: Function,
    assumptions: Assumptions,
    inlines: Callable[[Function], bool],
    deadline: float | None,
) -> Judgement:
    """`proved`, or `unknown` and why. The callees that `inlines` does not want must do the same on both sides."""
    try:
        _require_common_ground(source, target)
        source, target = inlined(source, inlines, is_target=False), inlined(target, inlines, is_target=True)
        learn_from_target(source, target)
        for function in (source, target):
            make_reducible(function)
            unsink(function)
        world = World(source, target, assumptions, deadline)
        failure = _search(world)
        if not failure and _always_goes_wrong(world):
            return Judgement(Verdict.PROVED, "but only because the source always goes wrong")
    except Unsupported as construct:
        return Judgement(Verdict.UNKNOWN, f"not modelled: {construct}")
    except OutOfTime:
        return Judgement(Verdict.UNKNOWN, "out of time")
    if failure:
        return Judgement(Verdict.UNKNOWN, f"no simulation was found: {failure}")
    return Judgement(Verdict.PROVED, "by a simulation, for all inputs and iteration counts")


def _require_common_ground(source: Function, target: Function) -> None:
    layout = source.module.layout
    if layout.text != target.module.layout.text or layout.big_endian or layout.index_bits() != layout.pointer_bits():
        raise Unsupported("a big-endian or unusual data layout")
    if any("null_pointer_is_valid" in function.attributes for function in (source, target)):
        raise Unsupported("null_pointer_is_valid")


def _always_goes_wrong(world: World) -> bool:
    """Whether a small source without loops plainly reaches neither a call nor its return."""
    if world.source.cfg.loops or len(list(world.source.function.instructions())) > _SMALL:
        return False
    source = SourceWalker(
        Round(world, Facts(world.oracle)), Plan(world.source.cfg, world.target.cfg, {}), Guesses(Detail.NONE)
    )
    source.run()
    return all(
        source.facts.excludes(event.state.guard, Effort.NONE) for events in source.events.values() for event in events
    )


def _search(world: World) -> _Failure | None:
    if claim := unjustified_claim(world.source.function, world.target.cfg):
        return _Failure(f"the target's {claim} is not known to hold")
    failures = []
    for plan in plans(world.source.cfg, world.target.cfg):
        if (failure := _follow(world, plan)) is None:
            return None
        failures.append(failure)
    return failures[0]


def _follow(world: World, plan: Plan) -> _Failure | None:
    """On a failure, guess more bounds, or else treat the loop that is to blame in its next way."""
    is_small = len(list(world.target.function.instructions())) <= _SMALL and len(world.target.cfg.loops) <= _FEW_LOOPS
    guesses, claims = Guesses(Detail.COUNTERS if is_small else Detail.NONE), CallClaims(world.target.cfg)
    first: _Failure | None = None
    loop: Loop | None
    while True:
        try:
            _run_round(world, plan, guesses, claims)
        except Pruned:
            continue
        except Mismatch as mismatch:
            if guesses.prune():
                continue
            loop, leaves, failure = mismatch.loop, mismatch.leaves, _Failure(mismatch.reason)
        except Unproved as unproved:
            obligation = unproved.obligation
            loop, leaves, failure = obligation.loop, obligation.leaves, _Failure(obligation.failure, obligation.at)
        else:
            return None
        if guesses.deepen(leaves):
            continue
        first = first or failure
        if loop is None or not plan.advance(loop):
            return first
        guesses.refuted.clear()
        del guesses.details[loop]


def _run_round(world: World, plan: Plan, guesses: Guesses, claims: CallClaims) -> None:
    guesses.checks, guesses.leaves = [], {}
    source = SourceWalker(Round(world, Facts(world.oracle)), plan, guesses)
    source.run()
    target = TargetWalker(source, claims)
    target.run()
    target.conclude()
