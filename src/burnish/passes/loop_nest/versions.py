"""Turns a choice into guarded versions of its loop. This is where dependences are analysed, and isl is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from burnish.analysis.polyhedral.conditions import Clause, Conditions, RuntimeGuard
from burnish.analysis.polyhedral.dependences import guard_of
from burnish.analysis.polyhedral.nest import LANE
from burnish.checker.loop_nest.prefix import LockstepPrefix
from burnish.checker.loop_nest.rule import LockstepNest
from burnish.checker.witness import Step
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, ValueMap
from burnish.pass_manager import Benefit, Revision, mark_settled
from burnish.passes.loop_nest.plan import NestPlan, model, plan
from burnish.passes.loop_nest.prefix import put_prefix
from burnish.passes.loop_nest.sample import SampleSizes
from burnish.passes.loop_nest.search import Choice
from burnish.passes.loop_nest.small_sizes import LEAST_JAMMED_TRIPS, SizeTest, least_trips
from burnish.passes.loop_nest.transform import Version, transform
from burnish.passes.speculation.versioning import version

#: The most clauses that are worth testing for each group.
_LONGEST_GUARD = 60
#: The inner iterations over which a jam wins back the time of one clause.
_TRIPS_FOR_A_CLAUSE = 32


def versions_of(
    plans: Sequence[NestPlan], samples: Sequence[SampleSizes] = (), is_outer: bool = False
) -> list[Version]:
    """Raises Unsupported if the guard could not hold, or holds for none of the samples."""
    return [_version(each, samples, is_outer) for each in plans]


def _version(chosen: NestPlan, samples: Sequence[SampleSizes], is_outer: bool) -> Version:
    guard = guard_of(chosen.schedule, chosen.times)
    valuations = (sample.symbols(chosen.nest, at_start) for sample in samples for at_start in (False, True))
    if len(guard.clauses) > _LONGEST_GUARD or frozenset() in guard.clauses:
        raise Unsupported("too many arrays that may overlap")
    if samples and not any(map(guard.holds, valuations)):
        raise Unsupported("a dependence between its iterations")
    return Version(chosen, guard, _worthwhile(chosen, guard, is_outer))


def _worthwhile(chosen: NestPlan, guard: RuntimeGuard, is_outer: bool) -> list[Clause]:
    """There are enough iterations left, and for a jam that stands alone the inner loops are long enough."""
    nest, conditions = chosen.nest, Conditions()
    for assumption in nest.assumptions:
        slack = assumption.polynomial
        if assumption.between_lanes and (step := slack.coefficient(LANE).constant):
            slack = -slack if assumption.nonzero and step > 0 else slack
            conditions.require(slack.substituted(LANE, chosen.schedule.last_continuing_lane) - assumption.nonzero)
    lasts = [last.substituted(LANE, 0) for last in nest.last.values() if set(last.counters) <= {LANE}]
    if lasts and not chosen.vectorised and not is_outer:
        least = max(LEAST_JAMMED_TRIPS, _TRIPS_FOR_A_CLAUSE * len(guard.clauses) // chosen.lanes)
        least += chosen.schedule.skew * chosen.lanes
        conditions.require(*(last + 1 - least for last in lasts))
    if frozenset() in conditions.clauses:
        raise Unsupported("too few iterations")
    return list(conditions.clauses)


def require_legal(choice: Choice, samples: Sequence[SampleSizes]) -> None:
    versions_of(choice.plans[:1], samples)
    if choice.outer:
        versions_of([choice.outer], samples, is_outer=True)


def revise(nest: Loop, choices: Sequence[Choice], where: Mapping[Block, Block], has_twin: bool) -> Revision:
    """Apply choices that lie apart within one nest. `where` gives each block's place in the current function.

    With `has_twin`, clang's own function will take the calls that the revision's benefit leaves out.
    """
    cfg = CFG(where[nest.header].function)
    headers = [where[choice.loop.header] for choice in choices]
    steps: list[Step] = []
    value_maps: list[ValueMap] = []
    current = cfg.loop_of[where[nest.header]]
    least = [least_trips(choice, cfg.loop_of[header]) for choice, header in zip(choices, headers, strict=True)]
    sizes, on_entry = (SizeTest(cfg, each, least) for each in (current, None))
    is_alone = all(loop.header in current for loop in cfg.loops)
    if sizes.can_fail and not (has_twin and is_alone and on_entry.covers(sizes)):
        both = version(current, sizes.write)
        steps, value_maps, headers = [both.step()], [both.plain], list(map(both.fast_block, headers))
    for index, choice in enumerate(choices):
        for plans in ([choice.outer], choice.plans) if choice.outer else (choice.plans,):
            step, witness = _apply(plans, headers[index], is_outer=plans is not choice.plans)
            steps.append(step)
            value_maps.append(witness.value_map)
            old, headers = headers[index], list(map(witness.value_map.block, headers))
            if isinstance(witness, LockstepNest):
                headers[index] = witness.groups[0].mirror(old)
    revision = Revision(steps, value_maps, benefit=Benefit(on_entry.on_arguments()))
    elsewhere = {revision.follow(block) for block in cfg.order if block not in current}
    mark_settled([block for block in steps[-1].target.blocks if block not in elsewhere])
    return revision


def _apply(plans: Sequence[NestPlan], header: Block, is_outer: bool) -> tuple[Step, LockstepNest | LockstepPrefix]:
    """The plans were made for an earlier form of the function, so only their widths and kind are kept."""
    cfg = CFG(header.function)
    loop = cfg.loop_of[header].parent if is_outer else cfg.loop_of[header]
    assert loop
    is_prefix = plans[0].nest.body.is_prefix
    base = plan(model(cfg, loop, is_prefix), plans[0].vectorised, plans[0].together, plans[0].schedule.skew)
    base = replace(base, prefetches=plans[0].prefetches)
    versions = versions_of([base.with_lanes(each.lanes) for each in plans], is_outer=is_outer)
    return put_prefix(versions) if is_prefix else transform(versions)
