"""Leak detection: the paths on which a block loses its last pointer, by a typestate search with function summaries."""

from collections.abc import Iterator
from itertools import chain

from burnish.analysis.access_paths import WrittenFields
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.heap.ample_memory import AmpleMemory
from burnish.analysis.heap.beliefs import Beliefs, deviations
from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.doubts import Doubts
from burnish.analysis.heap.losses import LeakFinding, Rarity, leak_finding
from burnish.analysis.heap.overwrites import overwritten_members
from burnish.analysis.heap.ownership import Ending, Followed
from burnish.analysis.heap.recurrence import Recurrence
from burnish.analysis.heap.summaries import Summaries, is_loss
from burnish.ir.model import Function


def find_leaks(
    graph: CallGraph, groups: list[list[Function]], allocators: Allocators
) -> dict[Function, tuple[LeakFinding, ...]]:
    """`groups` are the graph's, from the bottom up."""
    summaries, writes = Summaries(graph, allocators), WrittenFields(graph)
    losing = {
        function: [each for each in followed if any(is_loss(summaries.body(function), end) for end in each.endings)]
        for group in groups
        for function, followed in summaries.solve(group).items()
    }
    judge = _Judge(summaries, writes)
    leaks = {function: tuple(judge.findings(summaries.body(function), each)) for function, each in losing.items()}
    for function, leak in overwritten_members(summaries, writes):
        if all(each.position != leak.position for each in leaks[function]):
            leaks[function] += (leak,)
    return leaks


class _Judge:
    """Tells which losses are credible, and which of those can add up."""

    def __init__(self, summaries: Summaries, writes: WrittenFields) -> None:
        self._summaries, self._doubts, self._beliefs = summaries, Doubts(summaries, writes), Beliefs(summaries)
        self._ample, self._recurrence = AmpleMemory(summaries), Recurrence(summaries)

    def findings(self, body: Body, followed: list[Followed]) -> Iterator[LeakFinding]:
        """One for each allocation or local structure. What the summaries show comes before what is believed."""
        reported: set[object] = set()
        believed = (each for belief in self._beliefs.of(body) for each in self._summaries.follow_belief(body, belief))
        for found in chain(followed, believed):
            if reported.isdisjoint((found.call, found.holder)) and (losses := self._losses(body, found)):
                reported.update((found.call, found.holder))
                yield self._finding(body, found, losses)

    def _losses(self, body: Body, found: Followed) -> list[Ending]:
        losses = [each for each in found.endings if is_loss(body, each)]
        return self._doubts.credible(body, found, deviations(body, found.belief, losses) if found.belief else losses)

    def _finding(self, body: Body, found: Followed, losses: list[Ending]) -> LeakFinding:
        again = self._ample.follow_belief(body, found.belief) if found.belief else self._ample.follow(body, found.call)
        alike = (each for each in again if each.slot and each.slot == found.slot)
        with_memory = [loss for each in alike for loss in self._losses(body, each)]
        recurring = [each for each in with_memory if self._recurrence.may_recur(body, found.call, each)]
        rarity = None if recurring else Rarity.ONCE if with_memory else Rarity.OUT_OF_MEMORY
        return leak_finding(body, found, [*recurring, *with_memory, *losses], rarity, self._summaries)
