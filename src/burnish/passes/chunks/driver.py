"""The driver of chunk motion: peels and then memoises a function's loops, from the outside in.

Each proposal copies and checks the whole function. So loops that lie side by side are changed in one proposal, and the
time grows with the depth of the nests rather than with their number.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeVar

from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function, instruction_count
from burnish.pass_manager import Context, Place, Proposal, Revision, TrackedFunction
from burnish.passes.allowance import Allowance
from burnish.passes.chunks.loop_simplify import MemoPlan
from burnish.passes.chunks.peeling import PeelPlan, peel_and_drop
from burnish.passes.chunks.profitability import Planner
from burnish.passes.chunks.remarks import unaffordable
from burnish.passes.chunks.screening import is_promising

#: How many instructions all the changes to one function may add.
_GROWTH_OF_A_FUNCTION = 6000
#: Where the allowance does not reach, the loops that it does must take this share of the time of those in question.
#: Otherwise the function would go through LLVM again for little.
_LEAST_SHARE = 2 / 3
#: Loops within this factor of the costliest are tried together.
_COSTLIEST = 4

_Plan = TypeVar("_Plan", PeelPlan, MemoPlan)
#: It yields remarks on what it leaves alone, and gives its plan for a loop with the remarks on that.
_Planning = Callable[[Planner, Loop], Generator[Remark, None, tuple[_Plan, list[Remark]] | None]]


def move_chunks(function: Function, context: Context, allowance: Allowance | None) -> Iterator[Proposal | Remark]:
    driver = _Driver(function, context, allowance)
    peeled, memoised = driver.tracked.note(), driver.tracked.note()
    # A loop is ready once the one around it is done. Peeling may have copied it by then, or removed it.
    while driver.room > 0 and (loops := driver.ready_loops(done=memoised)):
        if unpeeled := [loop for loop in loops if loop.header not in peeled]:
            yield from driver.change(unpeeled, peeled, Planner.peeling, peel_and_drop)
        else:
            yield from driver.change(loops, memoised, Planner.memoising, _save_results)


class _Driver:
    def __init__(self, function: Function, context: Context, allowance: Allowance | None) -> None:
        self.tracked = TrackedFunction(function, context)
        self._planner = Planner(CFG.of(function), context.options)
        self._allowance, self._is_spent = allowance, False
        self._most_instructions = instruction_count(function.blocks) + _GROWTH_OF_A_FUNCTION

    @property
    def room(self) -> int:
        return 0 if self._is_spent else self._most_instructions - instruction_count(self.tracked.function.blocks)

    def ready_loops(self, done: dict[Place, None]) -> list[Loop]:
        """The outermost of the promising loops that are not done; only the costliest, if the allowance is short."""
        pending = [loop for loop in self._planner.cfg.loops if loop.parent is None]
        ready = []
        for loop in pending:
            if loop.header not in done and is_promising(loop):
                ready.append(loop)
            else:
                pending += loop.children
        if self._allowance is None or len(ready) <= self._allowance.loops:
            return ready
        cycles = {loop: self._planner.cycles(loop) for loop in ready}
        least = max(cycles.values()) / _COSTLIEST
        return sorted((loop for loop in ready if cycles[loop] >= least), key=cycles.__getitem__, reverse=True)

    def change(
        self,
        loops: Sequence[Loop],
        tried: dict[Place, None],
        planning: _Planning[_Plan],
        transform: Callable[[Sequence[_Plan]], Revision],
    ) -> Iterator[Proposal | Remark]:
        """Propose one kind of change for all of these loops in which it pays, and add their headers to `tried`."""
        plans: dict[Loop, _Plan] = {}
        remarks: list[Remark] = []
        room = self.room
        for loop in loops:
            if room <= 0:
                break
            tried[loop.header] = None
            if not (found := (yield from planning(self._planner, loop))):
                continue
            if self._allowance and len(plans) == self._allowance.loops:
                self._is_spent = True
                yield unaffordable(found[1][0])
                if self._share(list(plans), loops) < _LEAST_SHARE:
                    return
                break
            plans[loop] = found[0]
            remarks += found[1]
            room -= found[0].growth
        if self._allowance:
            self._allowance.loops -= len(plans)
        if plans and (yield from self.tracked.propose(transform(list(plans.values())), remarks)):
            self._planner = Planner(CFG.of(self.tracked.function), self._planner.options)

    def _share(self, planned: Sequence[Loop], loops: Sequence[Loop]) -> float:
        """Of the time of the planned loops and all that come after them."""
        later = loops[loops.index(planned[-1]) + 1 :] if planned else loops
        covered, rest = (sum(self._planner.cycles(loop) for loop in group) for group in (planned, later))
        return covered / (covered + rest)


def _save_results(plans: Sequence[MemoPlan]) -> Revision:
    # The proof rule for saved results needs the solver, which most files never load.
    from burnish.passes.chunks.memoise import save_results

    return save_results(plans)
