"""Decides, for one loop, whether it pays to peel it or to memoise its chunks."""

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cached_property

from burnish.analysis.alias import Aliasing
from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.cost_model import expected_cycles
from burnish.analysis.flow.dependence import ConditionalInvariance
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import instruction_count
from burnish.options import Options
from burnish.passes.chunks import remarks
from burnish.passes.chunks.candidates import MemoEstimate, estimate_memoising, steady_chunks
from burnish.passes.chunks.legality import reuse_obstacle
from burnish.passes.chunks.loop_simplify import MemoPlan
from burnish.passes.chunks.peeling import PeelableBody, PeelPlan
from burnish.passes.chunks.screening import GROWTH_OF_A_LOOP, is_expensive

#: A change must save this many cycles in each iteration, and this share of them.
_LEAST_GAIN, _LEAST_SHARE = 15, 0.1
_LEAST_TRIPS = 3
_MOST_PEELS = 4


@dataclass
class Planner:
    """For one version of a function. Its methods yield remarks on what they leave alone."""

    cfg: CFG
    options: Options
    _aliasings: dict[Loop, Aliasing] = field(default_factory=dict)

    def peeling(self, loop: Loop) -> Generator[Remark, None, tuple[PeelPlan, list[Remark]] | None]:
        body = PeelableBody(self.cfg, loop, self._aliasing(loop))
        most = min(_MOST_PEELS, GROWTH_OF_A_LOOP // instruction_count(loop.blocks))
        chunks = [[item] for item in body.instructions() if is_expensive(item)]
        chunks += [list(region.instructions()) for region in body.regions.values() if region.blocks]
        settled = [chunk for chunk in chunks if body.degree(chunk[0]) <= most]
        gains = [expected_cycles(self._frequencies, chunk) for chunk in settled]
        worthy = [chunk for chunk, gain in zip(settled, gains, strict=True) if gain >= _LEAST_SHARE * sum(gains)]
        if not worthy or not self._pays(loop, sum(gains)):
            return None
        if obstacle := reuse_obstacle(self.cfg, loop):
            yield remarks.blocked(self.cfg, loop, worthy[0], obstacle)
            return None
        degrees = [int(body.degree(chunk[0])) for chunk in worthy]
        notes = [remarks.peeled(self.cfg, loop, *pair) for pair in zip(worthy, degrees, strict=True)]
        return PeelPlan(body, max(degrees)), notes

    def memoising(self, loop: Loop) -> Generator[Remark, None, tuple[MemoPlan, list[Remark]] | None]:
        invariance = ConditionalInvariance(self.cfg, loop, self._aliasing(loop))
        worthy: list[MemoEstimate] = []
        for chunk in steady_chunks(invariance):
            estimate = estimate_memoising(invariance, self._frequencies, chunk)
            saved = self._frequencies.block[chunk.start.block] * (estimate.cost - estimate.overhead)
            if estimate.is_comparable and estimate.gain > 0 and self._pays(loop, saved):
                worthy.append(estimate)
            elif estimate.clobbers.blind and chunk.blocks and self.options.remarks:
                yield remarks.held(self.cfg, loop, chunk.instructions(), estimate.clobbers.blind[0])
        if not worthy:
            return None
        if obstacle := reuse_obstacle(self.cfg, loop):
            yield remarks.blocked(self.cfg, loop, worthy[0].chunk.instructions(), obstacle)
            return None
        plan = MemoPlan(loop, [estimate.chunk for estimate in worthy], any(estimate.may_miss for estimate in worthy))
        return plan, [remarks.saved(self.cfg, loop, estimate) for estimate in worthy]

    def cycles(self, loop: Loop) -> float:
        """In one call of the function."""
        return expected_cycles(self._frequencies, loop.instructions())

    @cached_property
    def _frequencies(self) -> Frequencies:
        return Frequencies(self.cfg)

    @cached_property
    def _pointers(self) -> Aliasing:
        return Aliasing(self.cfg.function, (), by_type=False)

    def _aliasing(self, loop: Loop) -> Aliasing:
        if loop not in self._aliasings:
            self._aliasings[loop] = self._pointers.within(list(loop.instructions()))
        return self._aliasings[loop]

    def _pays(self, loop: Loop, gain: float) -> bool:
        """Whether it is worth saving `gain` cycles in each call of the function."""
        frequencies = self._frequencies
        is_large = gain >= _LEAST_GAIN * frequencies.block[loop.header]
        is_felt = gain >= _LEAST_SHARE * self.cycles(loop)
        return is_large and is_felt and frequencies.trips(loop) >= _LEAST_TRIPS
