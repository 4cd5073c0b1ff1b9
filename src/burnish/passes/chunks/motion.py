"""The pass: for each loop, from the outside in, peel what is sure to settle and then save what is likely to."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from burnish.analysis.alias import Aliasing
from burnish.analysis.cycles import cycles, expected_cycles
from burnish.analysis.flow.dependence import Steadiness
from burnish.analysis.frequency import Frequencies
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import loop_obstacle
from burnish.ir.model import Function, Instruction, instruction_count
from burnish.manager import Context, Place, Proposal, Revision, Trail
from burnish.passes.chunks import remarks
from burnish.passes.chunks.finding import Prospect, appraise, steady_chunks
from burnish.passes.chunks.peeling import Body, peel_and_drop
from burnish.semantics.effects import effects_of

#: An instruction at least this dear makes a loop without inner loops worth a look.
_DEAR = 15
#: A change must save this many cycles in each pass, and this share of them.
_LEAST_GAIN, _LEAST_SHARE = 15, 0.1
_LEAST_TRIPS = 3
_MOST_PEELS = 4
#: In instructions: how much one change may add, and all the changes to one function.
_GROWTH_OF_A_LOOP, _GROWTH_OF_A_FUNCTION = 1500, 6000


@dataclass(frozen=True)
class _Change:
    revision: Revision
    remarks: Sequence[Remark]


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    limit = instruction_count(function.blocks) + _GROWTH_OF_A_FUNCTION
    trail = Trail(function, context)
    tried = {name: trail.note() for name in _METHODS}
    while change := (yield from _next_change(_Scene(CFG.of(trail.function), context), tried)):
        yield from trail.propose(change.revision, change.remarks)
        if instruction_count(trail.function.blocks) > limit:
            return


@dataclass
class _Scene:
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


def _next_change(scene: _Scene, tried: Mapping[str, dict[Place, None]]) -> Generator[Remark, None, _Change | None]:
    """`tried` holds, for each method, the headers of the loops that it has seen."""
    for loop in scene.cfg.loops:
        methods = [name for name in _METHODS if loop.header not in tried[name]]
        if not methods or not _is_promising(loop):
            continue
        aliasing = Aliasing(scene.cfg.function, list(loop.instructions()))
        for name in methods:
            tried[name][loop.header] = None
            if change := (yield from _METHODS[name](scene, loop, aliasing)):
                return change
    return None


def _is_promising(loop: Loop) -> bool:
    if instruction_count(loop.blocks) > _GROWTH_OF_A_LOOP:
        return False
    return bool(loop.children) or any(_is_dear(instruction) for instruction in loop.instructions())


def _is_dear(instruction: Instruction) -> bool:
    return cycles(instruction) >= _DEAR and effects_of(instruction).is_read_only


def _peel(scene: _Scene, loop: Loop, aliasing: Aliasing) -> Generator[Remark, None, _Change | None]:
    body = Body(scene.cfg, loop, aliasing)
    most = min(_MOST_PEELS, _GROWTH_OF_A_LOOP // instruction_count(loop.blocks))
    chunks = [[item] for item in body.instructions() if _is_dear(item)]
    chunks += [list(region.instructions()) for region in body.regions.values() if region.blocks]
    settled = [chunk for chunk in chunks if body.degree(chunk[0]) <= most]
    gains = [expected_cycles(scene.frequencies, chunk) for chunk in settled]
    worthy = [chunk for chunk, gain in zip(settled, gains, strict=True) if gain >= _LEAST_SHARE * sum(gains)]
    if not worthy or not scene.pays(loop, sum(gains)):
        return None
    if obstacle := loop_obstacle(scene.cfg, loop):
        yield remarks.blocked(scene.cfg, loop, worthy[0], obstacle)
        return None
    peeled = peel_and_drop(body, int(max(body.degree(chunk[0]) for chunk in worthy)))
    notes = [remarks.peeled(scene.cfg, loop, chunk, int(body.degree(chunk[0]))) for chunk in worthy]
    return _Change(peeled, notes)


def _save(scene: _Scene, loop: Loop, aliasing: Aliasing) -> Generator[Remark, None, _Change | None]:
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
    if obstacle := loop_obstacle(scene.cfg, loop):
        yield remarks.blocked(scene.cfg, loop, worthy[0].chunk.instructions(), obstacle)
        return None
    # The rule for saved results needs the solver, which most files never load.
    from burnish.passes.chunks.saving import save_results

    saved = save_results(loop, [prospect.chunk for prospect in worthy], any(prospect.may_miss for prospect in worthy))
    notes = [remarks.saved(scene.cfg, loop, prospect) for prospect in worthy]
    return _Change(saved, notes)


_METHODS = {"peel": _peel, "save": _save}
