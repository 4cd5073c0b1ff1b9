"""`burnish analyze growth` and `burnish analyze heap`, called from Python."""

from collections.abc import Collection, Iterator

from burnish.analysis.growth.findings import GrowthFinding, analyse_growth
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.heap.findings import HeapFinding, analyse_heap
from burnish.analysis.pointers.call_promotion import PromotedCallGraph
from burnish.gc_tuning import collecting_seldom
from burnish.inputs import SUMMARISED, Sources, load


@collecting_seldom()
def analyze_growth(sources: Sources) -> Iterator[GrowthFinding]:
    """For each function, polynomial bounds on its result and its cost, or the lines that prevent them."""
    return analyse_growth(PromotedCallGraph(loaded.module for loaded in load(sources, SUMMARISED)))


@collecting_seldom()
def analyze_heap(
    sources: Sources, *, allocators: Collection[str] = (), deallocators: Collection[str] = ()
) -> Iterator[HeapFinding]:
    """For each function, how much a call of it can add to the heap."""
    graph = PromotedCallGraph(loaded.module for loaded in load(sources, SUMMARISED))
    return analyse_heap(graph, Allocators(allocators, deallocators))
