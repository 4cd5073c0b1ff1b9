"""Block frequencies: how often blocks, edges, loops and functions run. They decide profit, never legality.

    frequencies = Frequencies(CFG(function))
    frequencies.block[block]        runs of the block for each call of the function
    frequencies.trips(loop)         runs of the header for each entry into the loop

Any control-flow graph will do, irreducible and endless ones too.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from burnish.analysis.branch_probability import Branches
from burnish.analysis.markov import expected_visits
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import N, strongly_connected
from burnish.ir.model import Block, Function, Instruction

#: The calls that one run of a recursive function makes back into its own cycle are scaled down to at most this many.
_MOST_RECURSIVE_CALLS = 0.9

#: The functions that a call may reach, each with its probability.
Callees = Callable[[Instruction], Mapping[Function, float]]


class Frequencies:
    """Of one function, for each call of it. A snapshot, as its CFG is."""

    def __init__(self, cfg: CFG) -> None:
        self.cfg = cfg
        branches = Branches(cfg)
        #: For each reachable block, the probability of each successor.
        self.probabilities = {block: branches.probabilities(block) for block in cfg.order}

    @cached_property
    def block(self) -> dict[Block, float]:
        """Positive for each block that the entry reaches, and 0 for the others."""
        visits = expected_visits({self.cfg.function.entry: 1.0}, self.probabilities)
        return dict.fromkeys(self.cfg.function.blocks, 0.0) | visits

    def edge(self, source: Block, target: Block) -> float:
        return self.block[source] * self.probabilities.get(source, {}).get(target, 0.0)

    def entries(self, loop: Loop) -> float:
        return sum(self.edge(source, loop.header) for source in self.cfg.entries(loop))

    def trips(self, loop: Loop) -> float:
        entries = self.entries(loop)
        return self.block[loop.header] / entries if entries else 1.0


def entry_count(function: Function) -> int | None:
    """How often the function was called, if a profile says so."""
    if "prof" not in function.metadata:
        return None
    kind, count, *_ = function.module.metadata[function.metadata["prof"]].items
    return int(count.split()[1]) if kind == '!"function_entry_count"' else None


def direct_callee(call: Instruction) -> dict[Function, float]:
    callee = call.block.function.module.functions.get(call.callee or "")
    return {callee: 1.0} if callee else {}


def call_frequencies(
    frequencies: Mapping[Function, Frequencies], callees: Callees = direct_callee
) -> dict[Function, float]:
    """How often each of these functions runs: as its profile says, or else for one run of each that nothing calls.

    By default only direct calls within a module count. `callees` can add indirect calls and other modules.
    """
    calls = {function: _calls(own, callees, frequencies) for function, own in frequencies.items()}
    counted = {function: count for function in frequencies if (count := entry_count(function)) is not None}
    return propagate_calls(calls, counted)


def propagate_calls(
    calls: Mapping[N, Mapping[N, float]], counted: Mapping[N, float], uncalled_runs: Callable[[N], float] = lambda _: 1
) -> dict[N, float]:
    """The runs of each node of a call graph, given the calls that one run makes and the runs that are known."""
    arrivals: dict[N, float] = {}
    runs: dict[N, float] = {}
    for cycle in strongly_connected(calls, calls.__getitem__):
        estimates = {node: arrivals[node] for node in cycle if node in arrivals}
        estimates = estimates or {node: uncalled_runs(node) for node in cycle}
        if len(cycle) > 1 or cycle[0] in calls[cycle[0]]:
            estimates = expected_visits(estimates, _recursive_calls(cycle, calls))
        for node in cycle:
            runs[node] = counted.get(node, estimates[node])
            for callee, times in calls[node].items():
                arrivals[callee] = arrivals.get(callee, 0.0) + runs[node] * times
    return runs


def _calls(own: Frequencies, callees: Callees, known: Mapping[Function, object]) -> dict[Function, float]:
    times: dict[Function, float] = {}
    for block in own.cfg.order:
        for call in block.instructions:
            for callee, probability in callees(call).items() if call.site else ():
                if callee in known:
                    times[callee] = times.get(callee, 0.0) + own.block[block] * probability
    return times


def _recursive_calls(cycle: Iterable[N], calls: Mapping[N, Mapping[N, float]]) -> dict[N, dict[N, float]]:
    """Estimates can say that recursion never ends, so they are damped until it does."""
    inner: dict[N, dict[N, float]] = {function: {} for function in cycle}
    for function in inner:
        row = {callee: times for callee, times in calls[function].items() if callee in inner}
        damping = _MOST_RECURSIVE_CALLS / max(sum(row.values()), _MOST_RECURSIVE_CALLS)
        inner[function] = {callee: times * damping for callee, times in row.items()}
    return inner
