"""`burnish analyze heap`: how many blocks a call of each function can add to the heap, or why there is no limit."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import accumulate
from typing import ClassVar

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.descriptions import describe_instruction
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.heap.bellman_ford import HeaviestPaths, heaviest_paths
from burnish.analysis.heap.leaks import find_leaks
from burnish.analysis.heap.losses import LeakFinding
from burnish.analysis.heap.weights import Amount, Balance, Weights
from burnish.analysis.pointers.call_promotion import ASSUMPTION, is_assumed
from burnish.findings import Finding, Severity
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position, position
from burnish.ir.model import Block, Function, Instruction

_NEVER_RETURNS = Balance(net=Amount(-math.inf, -math.inf))
#: Beyond one round for each function of a recursive group, the rounds that its bounds get to settle in.
_SPARE_ROUNDS = 4


class Heap(StrEnum):
    CONSTANT = "constant"
    BOUNDED = "bounded"
    GROWS = "grows"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class HeapFinding(Finding):
    kind: ClassVar[str] = "heap"

    heap: Heap
    #: The most that a call adds at any moment, in blocks and, where all sizes are known, in bytes.
    allocations: int | None = None
    bytes: int | None = None
    #: The most blocks that it has added when it returns.
    retained: int | None = None
    #: For `grows` the lines round the loop or recursion, and for `unknown` the line of the call.
    path: tuple[int, ...] = ()
    #: The bound holds only where these do.
    conditions: tuple[str, ...] = ()
    leaks: tuple[LeakFinding, ...] = ()

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *map(str, self.leaks)])


@dataclass(frozen=True)
class _Summary:
    balance: Balance
    #: Set only where there is no bound.
    verdict: Heap | None = None
    reason: str = ""
    path: tuple[int, ...] = ()


def analyse_heap(graph: CallGraph, allocators: Allocators) -> Iterator[HeapFinding]:
    analysis, groups = _Analysis(graph, allocators), graph.bottom_up()
    leaks = find_leaks(graph, groups, allocators)
    assuming: set[Function | None] = set()
    for group in groups:
        analysis.solve(group)
        calls = (item for function in group for item in function.instructions() if item.site)
        if any(is_assumed(call) or graph.callee(call) in assuming for call in calls):
            assuming.update(group)

    def finding(function: Function) -> HeapFinding:
        found = replace(_finding(function, analysis.summaries[function]), leaks=leaks[function])
        if function not in assuming or found.allocations is None:
            return found
        return replace(found, message=f"{found.message}, if {ASSUMPTION}", conditions=(ASSUMPTION,))

    return map(finding, graph.functions)


class _Analysis:
    def __init__(self, graph: CallGraph, allocators: Allocators) -> None:
        self.graph, self._allocators = graph, allocators
        self.summaries: dict[Function, _Summary] = {}

    def solve(self, group: list[Function]) -> None:
        """Recursion starts from "never returns", and each round allows calls one level deeper."""
        self.summaries |= dict.fromkeys(group, _Summary(_NEVER_RETURNS))
        recursive = {f: [c for c in f.instructions() if c.site and self.graph.callee(c) in group] for f in group}
        cfgs = {function: CFG(function) for function in group}
        for _ in range(len(group) + _SPARE_ROUNDS):
            before = [self.summaries[function] for function in group]
            for function in group:
                if not self.summaries[function].verdict:
                    self.summaries[function] = self._summarise(cfgs[function], is_recursive=bool(recursive[function]))
            after = [self.summaries[function] for function in group]
            if not any(recursive.values()) or before == after:
                return
        counts_settled = all(_counts(a) == _counts(b) for a, b in zip(before, after, strict=True))
        for function in (function for function in group if not self.summaries[function].verdict):
            lines = tuple(sorted({position(call).line for call in recursive[function]}))
            grows = _Summary(Balance(), Heap.GROWS, f"the recursion at line {lines[0]} allocates at each level", lines)
            self.summaries[function] = _without_sizes(self.summaries[function]) if counts_settled else grows

    def _callee_summary(self, call: Instruction) -> _Summary:
        if self._allocators.size(call) is not None or self._allocators.freed(call):
            return _Summary(Balance())
        if callee := self.graph.callee(call):
            return self.summaries[callee]
        return _Summary(Balance(), None if self._allocators.is_neutral(call) else Heap.UNKNOWN)

    def _summarise(self, cfg: CFG, is_recursive: bool) -> _Summary:
        callees = {item: self._callee_summary(item) for item in cfg.index if item.site}
        unbounded = {call: summary.verdict for call, summary in callees.items() if summary.verdict}
        if call := next((call for call, verdict in unbounded.items() if verdict is Heap.GROWS), None):
            return _blamed(call, Heap.GROWS, "grows it")
        weights = Weights(cfg, self._allocators, lambda call: callees[call].balance)
        # A call of which nothing is known may free as well as allocate, so a cycle through one is not said to grow.
        counts = _paths(weights, 0, closed={call.block for call in unbounded})
        if counts.cycle:
            return _growing(weights, counts.cycle)
        if unbounded:
            return _blamed(next(iter(unbounded)), Heap.UNKNOWN, "may allocate anything")
        (peak, net), (peak_size, net_size) = (
            _extremes(weights, 0, counts),
            _extremes(weights, 1, _paths(weights, 1, set())),
        )
        frees = frozenset(weights.kept_arguments.values())
        # Tokens across recursion would make the rounds depend on more than the depth.
        return _Summary(
            Balance(Amount(peak, peak_size), Amount(net, net_size), None if is_recursive else weights.returns, frees)
        )


def _sum(amounts: Iterable[float]) -> float:
    """Never to return outweighs an unknown size."""
    listed = list(amounts)
    return -math.inf if -math.inf in listed else sum(listed)


def _paths(weights: Weights, unit: int, closed: set[Block]) -> HeaviestPaths:
    def weight(source: Block, target: Block) -> float:
        own = (balance.net[unit] for _, balance in weights.steps[source])
        return -math.inf if source in closed else _sum([*own, weights.edges[source, target][unit]])

    return heaviest_paths(weights.cfg, weight)


def _extremes(weights: Weights, unit: int, paths: HeaviestPaths) -> tuple[float, float]:
    """The most that is held at any moment, and at a return."""
    if paths.cycle:
        return math.inf, math.inf
    peak, net = 0.0, -math.inf
    for block, steps in weights.steps.items():
        levels = list(
            accumulate((b.net[unit] for _, b in steps), lambda a, b: _sum([a, b]), initial=paths.weights[block])
        )
        peak = max(
            [peak, *(_sum([level, balance.peak[unit]]) for level, (_, balance) in zip(levels, steps, strict=False))]
        )
        if block.terminator.opcode in ("ret", "resume"):
            net = max(net, levels[-1])
    return peak, net


def _counts(summary: _Summary) -> tuple[float, float]:
    return summary.balance.peak.count, summary.balance.net.count


def _without_sizes(summary: _Summary) -> _Summary:
    peak, net = (Amount(count, math.inf) for count in _counts(summary))
    return replace(summary, balance=replace(summary.balance, peak=peak, net=net))


def _blamed(call: Instruction, verdict: Heap, predicate: str) -> _Summary:
    line = position(call).line
    return _Summary(Balance(), verdict, f"the {describe_instruction(call)} at line {line} {predicate}", (line,))


def _growing(weights: Weights, cycle: list[Block]) -> _Summary:
    start = cycle.index(min(cycle, key=weights.cfg.rank.__getitem__))
    cycle = cycle[start:] + cycle[:start]
    steps = (item for block in cycle for item in block.instructions if item.site or item.is_terminator)
    lines = sorted({position(item).line for item in steps})
    calls = [call for block in cycle for call, balance in weights.steps[block] if balance.net.count > 0]
    culprit = (
        f"what the {describe_instruction(calls[0])} at line {position(calls[0]).line} allocates" if calls else "a block"
    )
    reason = f"each iteration through lines {', '.join(map(str, lines))} can keep {culprit}"
    return _Summary(Balance(), Heap.GROWS, reason, tuple(lines))


def _finding(function: Function, summary: _Summary) -> HeapFinding:
    def finding(heap: Heap, message: str) -> HeapFinding:
        where, name = function_position(function), function.name
        return HeapFinding(position=where, function=name, message=f"{name}: {message}", heap=heap, path=summary.path)

    if summary.verdict is Heap.GROWS:
        grows = finding(Heap.GROWS, f"the heap can grow without bound: {summary.reason}")
        return replace(grows, severity=Severity.REMARK, priority=0.05)
    if summary.verdict:
        return finding(Heap.UNKNOWN, f"no bound on the heap is known: {summary.reason}")
    peak = summary.balance.peak
    # `net` may count a null result as a block, for the caller's `free` to earn credit by.
    kept = int(min(max(summary.balance.net.count, 0), peak.count))
    size = int(peak.size) if peak.size < math.inf else None
    if not peak.count:
        found = finding(Heap.CONSTANT, "non-size-increasing: it never holds more blocks than when it was called")
    else:
        amount = f"{peak.count:.0f} allocation{'s' * (peak.count > 1)}{'' if size is None else f' ({size} bytes)'}"
        found = finding(Heap.BOUNDED, f"at most {amount} at a time, and {kept} left when it returns")
    return replace(found, allocations=int(peak.count), bytes=size, retained=kept)
