"""Leak detection: the paths on which a block loses its last pointer, by a typestate search with function summaries."""

from collections.abc import Iterator

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.heap.ample_memory import AmpleMemory
from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.doubts import Doubts
from burnish.analysis.heap.losses import LeakFinding, Rarity, leak_finding
from burnish.analysis.heap.members import forgotten_members
from burnish.analysis.heap.ownership import Ending, Followed
from burnish.analysis.heap.recurrence import Recurrence
from burnish.analysis.heap.summaries import Summaries, is_loss
from burnish.ir.model import Function


def find_leaks(
    graph: CallGraph, groups: list[list[Function]], allocators: Allocators
) -> dict[Function, tuple[LeakFinding, ...]]:
    """`groups` are the graph's, from the bottom up."""
    summaries = Summaries(graph, allocators)
    losing = {
        function: [each for each in followed if any(is_loss(summaries.body(function), end) for end in each.endings)]
        for group in groups
        for function, followed in summaries.solve(group).items()
    }
    judge = _Judge(graph, summaries)
    leaks = {function: tuple(judge.findings(summaries.body(function), each)) for function, each in losing.items()}
    for destructor, leak in forgotten_members(graph, summaries):
        leaks[destructor] += (leak,)
    return leaks


class _Judge:
    """Tells which losses are credible, and which of those can add up."""

    def __init__(self, graph: CallGraph, summaries: Summaries) -> None:
        self._summaries, self._doubts = summaries, Doubts(graph, summaries)
        self._ample, self._recurrence = AmpleMemory(summaries), Recurrence(graph, summaries)

    def findings(self, body: Body, followed: list[Followed]) -> Iterator[LeakFinding]:
        reported = set()
        for found in followed:
            if found.call not in reported and (losses := self._losses(body, found)):
                reported.add(found.call)
                yield self._finding(body, found, losses)

    def _losses(self, body: Body, found: Followed) -> list[Ending]:
        return self._doubts.credible(body, found, [each for each in found.endings if is_loss(body, each)])

    def _finding(self, body: Body, found: Followed, losses: list[Ending]) -> LeakFinding:
        again = (each for each in self._ample.follow(body, found.call) if each.slot and each.slot == found.slot)
        with_memory = [loss for each in again for loss in self._losses(body, each)]
        recurring = [each for each in with_memory if self._recurrence.may_recur(body, found.call, each)]
        rarity = None if recurring else Rarity.ONCE if with_memory else Rarity.OUT_OF_MEMORY
        return leak_finding(body, found, [*recurring, *with_memory, *losses], rarity, self._summaries)
