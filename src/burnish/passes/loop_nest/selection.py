"""Goes through a function's nests, applies the best legal choices, and says what was done or what stood in the way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from burnish.analysis.block_frequency import entry_count
from burnish.analysis.polyhedral.extremum import Extremum
from burnish.checker.dispatch import AVX2, CPU, calls_alike_with_avx2, features_of, may_have_twin
from burnish.errors import Unsupported
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import loop_position
from burnish.ir.model import Block, Function, instruction_count
from burnish.options import Options
from burnish.pass_manager import Context, Proposal, Revision, TrackedFunction
from burnish.passes.loop_nest.cost_model import VectorUnit
from burnish.passes.loop_nest.search import Choice, Search
from burnish.passes.loop_nest.small_sizes import extent
from burnish.passes.loop_nest.tile_search import TileChoice, choose_tiles
from burnish.passes.multiversion import may_differ_with_avx2

_WITH_AVX2 = ", where the processor has AVX2"
#: Each change copies and checks the whole function. Under plain `-O`, any function may have a few innermost loops
#: changed, and more only if that copies no more than so many instructions.
_FEW_LOOPS, _MOST_COPIED = 4, 8000


def optimise(function: Function, context: Context, is_limited: bool) -> Iterator[Proposal | Remark]:
    has_twin = context.multiversions and may_have_twin(function)
    adds_avx2 = has_twin and _may_add_avx2(function, context.options)
    machine = VectorUnit.of(function, adds_avx2)
    if machine is None or entry_count(function) == 0:
        return
    cfg = CFG.of(function)
    search = Search(cfg, machine)
    chosen = [choice for loop in cfg.loops if not loop.parent for choice in _best(search, loop)[0]]
    innermost = [choice for choice in chosen if not choice.loop.children]
    if is_limited and len(innermost) > max(_FEW_LOOPS, _MOST_COPIED // instruction_count(function.blocks)):
        message = "so large a function has its many innermost loops left alone, without -fburnish-unlimited"
        yield _remark(innermost[0].loop, message, applied=False)
        chosen = [choice for choice in chosen if choice.loop.children]
    changed = [(choice.outer.nest.loop if choice.outer else choice.loop) for choice in chosen]
    tiled = []
    for loop in cfg.loops:
        if not _meets(loop, changed) and (tiles := choose_tiles(search, loop)):
            tiled.append(tiles)
            changed.append(loop)
    for loop, obstacle in search.obstacles.items():
        if not _meets(loop, changed) and (
            loop in search.declined or any(not inner.children for inner in loop.children)
        ):
            yield _refusal(loop, obstacle)
    nests: dict[Loop, list[Choice]] = {}
    for choice in chosen:
        nests.setdefault(extent(cfg, choice), []).append(choice)
    changes = [_in_lock_step(nest, nests[nest], has_twin) for nest in sorted(nests, key=lambda each: -each.depth)]
    yield from _apply([*changes, *map(_in_tiles, tiled)], cfg, TrackedFunction(function, context), adds_avx2)


class _Change(NamedTuple):
    #: Is given the place of each of the first function's blocks in the present one.
    revise: Callable[[Mapping[Block, Block]], Revision]
    descriptions: list[tuple[Loop, str]]


def _in_lock_step(nest: Loop, choices: Sequence[Choice], has_twin: bool) -> _Change:
    from burnish.passes.loop_nest.versions import revise

    descriptions = [(each.loop, _description(each)) for each in choices]
    return _Change(lambda where: revise(nest, choices, where, has_twin), descriptions)


def _in_tiles(choice: TileChoice) -> _Change:
    from burnish.passes.loop_nest.tiles import revise

    tiling = choice.tiling
    message = f"{tiling.lanes} iterations of this loop now run tile by tile"
    return _Change(partial(revise, choice), [(tiling.nest.loop, message)])


def _apply(changes: list[_Change], cfg: CFG, tracked: TrackedFunction, adds_avx2: bool) -> Iterator[Proposal | Remark]:
    where = {block: block for block in cfg.order}
    for change in changes:
        try:
            revision = change.revise(where)
        except Unsupported as error:
            yield _refusal(change.descriptions[0][0], str(error))
            continue
        revision = replace(revision, benefit=revision.benefit._replace(needs_avx2=adds_avx2))
        remarks = [_remark(loop, message + _WITH_AVX2 * adds_avx2, True) for loop, message in change.descriptions]
        if (yield from tracked.propose(revision, remarks)):
            for value_map in revision.value_maps:
                where = {block: value_map.block(place) for block, place in where.items()}


def _may_add_avx2(function: Function, options: Options) -> bool:
    """The user has named no processor and turned no feature off, and constructors run."""
    is_default = function.attributes.get(CPU) == '"x86-64"' and not options.target.freestanding
    is_open = not any(each == AVX2 or each.startswith("-") for each in features_of(function))
    is_alike = calls_alike_with_avx2(function) and not may_differ_with_avx2(function)
    return is_default and is_open and is_alike and "linux" in function.module.triple


def _meets(loop: Loop, others: Sequence[Loop]) -> bool:
    return any(loop.header in each or each.header in loop for each in others)


def _best(search: Search, loop: Loop) -> tuple[list[Choice], float]:
    """The choice for this loop or those for the loops inside it, whichever is faster, and the fraction of time left."""
    inner: list[Choice] = []
    fraction, costs = 1.0, search.costs(loop)
    for child in loop.children:
        chosen, left = _best(search, child)
        inner += chosen
        fraction -= (costs.share(child) if costs else 1 / len(loop.children)) * (1 - left)
    for choice in search.choices(loop):
        if choice.fraction >= fraction:
            break
        # Only a nest that looks profitable pays for loading isl.
        from burnish.passes.loop_nest.versions import require_legal

        try:
            require_legal(choice, search.samples)
        except Unsupported as error:
            search.obstacles[loop] = str(error)
            search.declined.add(loop)
        else:
            return [choice], choice.fraction
    return inner, fraction


def _description(choice: Choice) -> str:
    plan = choice.plans[0]
    if plan.nest.body.is_prefix and (extremum := Extremum.of(plan.nest)):
        return f"this {'maximum' if extremum.is_maximum else 'minimum'} is now found in vectors, {plan.lanes} at a time"
    message = f"{plan.lanes} iterations of this loop now run {'in vectors' if plan.vectorised else 'side by side'}"
    if skew := plan.schedule.skew:
        message += f", each {skew} inner iterations ahead of the next"
    if choice.outer:
        message += (
            f", for {choice.outer.lanes} iterations of the loop at line {loop_position(choice.outer.nest.loop).line}"
        )
    return message


def _refusal(loop: Loop, obstacle: str) -> Remark:
    return _remark(loop, f"the iterations of this loop cannot run together because of {obstacle}", applied=False)


def _remark(loop: Loop, message: str, applied: bool) -> Remark:
    where, name = loop_position(loop), loop.header.function.name
    priority = 0.7 if applied else 0.0
    return Remark(position=where, function=name, message=message, pass_name="nests", applied=applied, priority=priority)
