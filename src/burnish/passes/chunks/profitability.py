"""The two ways to move a loop's chunks, and when each pays: peeling, and saving results."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.alias import Aliasing
from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.cost_model import expected_cycles
from burnish.analysis.flow.dependence import Steadiness
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import instruction_count
from burnish.pass_manager import Context, Place, Revision
from burnish.passes.chunks import remarks
from burnish.passes.chunks.candidates import Prospect, appraise, steady_chunks
from burnish.passes.chunks.legality import reuse_obstacle
from burnish.passes.chunks.motion import GROWTH_OF_A_LOOP, is_dear, is_promising
from burnish.passes.chunks.peeling import Body, peel_and_drop

#: A change must save this many cycles in each pass, and this share of them.
_LEAST_GAIN, _LEAST_SHARE = 15, 0.1
_LEAST_TRIPS = 3
_MOST_PEELS = 4


class Change(NamedTuple):
    revision: Revision
    remarks: Sequence[Remark]


@dataclass
class Scene:
    cfg: CFG
    context: Context

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies(self.cfg)

    def pays(self, loop: Loop, gain: float) -> bool:
        """Whether it is worth saving `gain` cycles in each call of the function."""
        frequencies = self.frequencies
        is_large = gain >= _LEAST_GAIN * frequencies.block[loop.header]
        is_felt = gain >= _LEAST_SHARE * expected_cycles(frequencies, loop.instructions())
        return is_large and is_felt and frequencies.trips(loop) >= _LEAST_TRIPS


def next_change(scene: Scene, tried: Mapping[str, dict[Place, None]]) -> Generator[Remark, None, Change | None]:
    """`tried` holds, for each method, the headers of the loops that it has seen."""
    for loop in scene.cfg.loops:
        methods = [name for name in METHODS if loop.header not in tried[name]]
        if not methods or not is_promising(loop):
            continue
        aliasing = Aliasing(scene.cfg.function, list(loop.instructions()), by_type=False)
        for name in methods:
            tried[name][loop.header] = None
            if change := (yield from METHODS[name](scene, loop, aliasing)):
                return change
    return None


def _peel(scene: Scene, loop: Loop, aliasing: Aliasing) -> Generator[Remark, None, Change | None]:
    body = Body(scene.cfg, loop, aliasing)
    most = min(_MOST_PEELS, GROWTH_OF_A_LOOP // instruction_count(loop.blocks))
    chunks = [[item] for item in body.instructions() if is_dear(item)]
    chunks += [list(region.instructions()) for region in body.regions.values() if region.blocks]
    settled = [chunk for chunk in chunks if body.degree(chunk[0]) <= most]
    gains = [expected_cycles(scene.frequencies, chunk) for chunk in settled]
    worthy = [chunk for chunk, gain in zip(settled, gains, strict=True) if gain >= _LEAST_SHARE * sum(gains)]
    if not worthy or not scene.pays(loop, sum(gains)):
        return None
    if obstacle := reuse_obstacle(scene.cfg, loop):
        yield remarks.blocked(scene.cfg, loop, worthy[0], obstacle)
        return None
    peeled = peel_and_drop(body, int(max(body.degree(chunk[0]) for chunk in worthy)))
    notes = [remarks.peeled(scene.cfg, loop, chunk, int(body.degree(chunk[0]))) for chunk in worthy]
    return Change(peeled, notes)


def _save(scene: Scene, loop: Loop, aliasing: Aliasing) -> Generator[Remark, None, Change | None]:
    steadiness = Steadiness(scene.cfg, loop, aliasing)
    worthy: list[Prospect] = []
    for chunk in steady_chunks(steadiness):
        prospect = appraise(steadiness, scene.frequencies, chunk)
        runs = scene.frequencies.block[chunk.start.block]
        if (
            prospect.is_comparable
            and prospect.gain > 0
            and scene.pays(loop, runs * (prospect.cost - prospect.overhead))
        ):
            worthy.append(prospect)
        elif prospect.hazards.blind and chunk.blocks and scene.context.options.remarks:
            yield remarks.held(scene.cfg, loop, chunk.instructions(), prospect.hazards.blind[0])
    if not worthy:
        return None
    if obstacle := reuse_obstacle(scene.cfg, loop):
        yield remarks.blocked(scene.cfg, loop, worthy[0].chunk.instructions(), obstacle)
        return None
    # The rule for saved results needs the solver, which most files never load.
    from burnish.passes.chunks.memoise import save_results

    saved = save_results(loop, [prospect.chunk for prospect in worthy], any(prospect.may_miss for prospect in worthy))
    notes = [remarks.saved(scene.cfg, loop, prospect) for prospect in worthy]
    return Change(saved, notes)


METHODS = {"peel": _peel, "save": _save}
