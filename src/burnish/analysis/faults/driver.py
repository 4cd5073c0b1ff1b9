"""Analyses all sites of one function: a bound from dependence for each, then the solver while CPU time lasts."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_

from burnish.analysis.faults.context import SharedContext
from burnish.analysis.faults.demanded_bits import ANYTHING, DemandedBits
from burnish.analysis.faults.hyperball import Distance, Norm
from burnish.analysis.faults.lockstep import Lockstep
from burnish.analysis.faults.model import SiteBounds, sites
from burnish.analysis.faults.unrolled import Unrolled
from burnish.errors import InputError, Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, Instruction
from burnish.semantics.concrete import INTEGERS, Word
from burnish.workers.cpu_timeout import OutOfTime

MOST_FLIPS = 16
#: A golden run with more iterations than this is slow to unroll for each site, so the fixpoint has its turn first.
_FEW_ITERATIONS = 16
#: Most hazards show within this many iterations.
_SHORT_RUN = 2
#: In CPU seconds. With less, a site's questions are not even built.
_SHORTEST_TURN = 0.05


@dataclass(frozen=True, kw_only=True)
class FaultModel:
    #: At most this many flips hit the site, in one call of the function.
    flips: int = 1
    distance: Distance = field(default_factory=Distance)
    #: The most disjuncts in an element of the scale domain.
    scale: int = 4
    #: The most iterations of a loop that are followed one by one. With 0, loops are left to the fixpoint.
    unroll: int = 300

    def __post_init__(self) -> None:
        if not 1 <= self.flips <= MOST_FLIPS:
            raise InputError(f"the number of flips must be from 1 to {MOST_FLIPS}, not {self.flips}")
        if self.scale < 1:
            raise InputError(f"the scale bound must be at least 1, not {self.scale}")
        if self.unroll < 0:
            raise InputError(f"the number of iterations to unroll cannot be negative, as {self.unroll} is")


class FaultAnalysis:
    """`bounds` is sound from the start, and `refine` tightens it."""

    def __init__(self, function: Function, model: FaultModel) -> None:
        self.function, self.model, self.cfg = function, model, CFG(function)
        self.demanded = DemandedBits(self.cfg)
        self._context = SharedContext(function)
        self.bounds = {site: SiteBounds(self._by_dependence(site)) for site in sites(function)}
        #: Why the solver's best was not had, for all sites or for some.
        self.obstacle = ""
        self._deadline = math.inf

    @property
    def approximates(self) -> bool:
        """Whether a run that the solver found may be no real one."""
        return bool(self._context.alg.approximated)

    def _by_dependence(self, site: Instruction) -> int | None:
        """A word whose bits differ only under a mask differs by at most that mask."""
        reach = set(self.demanded.reach(site))
        everything = reduce(or_, reach, 0)
        # What an inner call returns or stores is no output yet.
        if everything & ANYTHING or (everything and self._context.calls.recurses):
            return None
        unsigned = Distance(self.model.distance.norm)

        def measure(outputs: int) -> int:
            masks = (INTEGERS.const(outputs >> word.start, len(word)) for word in self.demanded.words)
            return unsigned.measure(INTEGERS, ((mask, Word(0, mask.bits)) for mask in masks if mask.value)).value

        worst = sorted(map(measure, reach))[-self.model.flips :]
        if self.model.distance.norm is Norm.L2 and len(worst) > 1:
            return measure(everything)
        return min(measure(everything), sum(worst))

    def refine(self, seconds: float) -> None:
        self._deadline = time.process_time() + seconds
        if not self._open():
            return
        if not self.cfg.loops:
            self._by_unrolling(self._unrolled(1))
        elif self._context.is_hardened:
            # Copies that may differ in any way are easy for the fixpoint, and hard to unroll.
            self._by_fixpoint(0.8)
            self._by_unrolling(self._unrolled(0.5))
        else:
            unrolled = self._unrolled(0.3)
            if unrolled is None or unrolled.limit > _FEW_ITERATIONS:
                self._probe(0.15, self._open())
                self._by_fixpoint(0.3 if unrolled else 0.9)
                self._probe(0.15 if unrolled else 1, [site for site in self._open() if self.bounds[site].upper])
            self._by_unrolling(unrolled)

    def _open(self) -> list[Instruction]:
        """From the last, since those nearest the outputs are the quickest."""
        return [site for site, bounds in reversed(self.bounds.items()) if not bounds.is_settled]

    def _unrolled(self, share: float) -> Unrolled | None:
        if self.cfg.loops and not self.model.unroll:
            self.obstacle = self.obstacle or "iterations one by one when unrolling is off"
        elif self._open():
            with self._share(share):
                return Unrolled.completely(self._context, self.model.unroll)
        return None

    def _probe(self, share: float, sites: list[Instruction]) -> None:
        model = self.model
        if sites and model.unroll:
            with self._share(share):
                short = Unrolled(self._context, _SHORT_RUN, _SHORT_RUN + 1)
                self._take_turns(sites, lambda site: short.probe(site, model.flips, model.distance, self.bounds[site]))

    def _by_fixpoint(self, share: float) -> None:
        with self._share(share):
            lockstep = Lockstep(self._context, self.model.flips, self.model.distance, self.model.scale)
            with self._share(1 if self._context.is_hardened else 0.4):
                self._take_turns(self._open(), lambda site: lockstep.refine(site, lockstep.coarse, self.bounds[site]))
            if self._open():
                with self._share(0.4):
                    lockstep.learn_invariants()
            self._take_turns(self._open(), lambda site: lockstep.refine(site, lockstep.fine, self.bounds[site]))

    def _by_unrolling(self, unrolled: Unrolled | None) -> None:
        """Whether each site is masked comes before the radius of any."""
        if unrolled is None:
            return

        def work(site: Instruction, to_the_end: bool) -> None:
            unrolled.refine(site, self.model.flips, self.model.distance, self.bounds[site], to_the_end)

        with self._share(0.6):
            self._take_turns(self._open(), partial(work, to_the_end=False))
        self._take_turns(self._open(), partial(work, to_the_end=True))

    def _take_turns(self, waiting: list[Instruction], work: Callable[[Instruction], None]) -> None:
        """Each site has an even share of the time. Those that needed more try again, with what the others left."""
        turn = 0.0
        while waiting and (left := self._deadline - time.process_time()) > 0:
            turn = max(left / len(waiting) / (1 if turn else 3), 2 * turn, _SHORTEST_TURN)
            unfinished = []
            for site in waiting:
                if not self._attempt(work, site, turn):
                    unfinished.append(site)
            waiting = unfinished

    def _attempt(self, work: Callable[[Instruction], None], site: Instruction, seconds: float) -> bool:
        """Whether more time would be of no use."""
        now = time.process_time()
        if now > self._deadline:
            return False
        self._context.alg.deadline = min(now + seconds, self._deadline)
        try:
            work(site)
        except OutOfTime:
            return False
        except Unsupported as error:
            self.obstacle = self.obstacle or str(error)
        return True

    @contextmanager
    def _share(self, fraction: float) -> Iterator[None]:
        """Within it, the deadline is after this part of the time that is left."""
        outer, now = self._deadline, time.process_time()
        self._deadline = self._context.alg.deadline = now + fraction * (outer - now)
        try:
            with suppress(OutOfTime):
                yield
        except Unsupported as error:
            self.obstacle = self.obstacle or str(error)
        finally:
            self._deadline = self._context.alg.deadline = outer
