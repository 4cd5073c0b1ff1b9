"""A quick guess, from one module, at whether two accesses overlap. It is for `cc`, and decides profit only.

Each pointer is traced back through phis and selects to where it comes from. Two arguments are looked up together at
each call of their function, so that what the caller passes for one goes with what it passes for the other.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from burnish.analysis.alias import Aliasing
from burnish.analysis.branch_probability import select_probability
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.induction import split_offset
from burnish.analysis.markov import expected_visits
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import ConstExpr, Symbol, Value, Zero

#: The chance for two pointers about which nothing is known. Programmers seldom pass the same array twice.
UNRELATED = 0.05
#: The chance for two that start at different places in one object.
SAME_OBJECT = 0.25
#: The share of a public function's calls that is taken to come from other files, if this one has any.
_CALLS_ELSEWHERE = 0.1
_DEEPEST_CALLER = 3
_CUT_OFF = 1e-3


class _Source(NamedTuple):
    root: Value
    #: None if it is not a constant.
    offset: int | None


class Overlap:
    def __init__(self, module: Module) -> None:
        self._calls = CallGraph([module])
        self._aliasing = cache(lambda function: Aliasing(function, ()))

    def chance(self, function: Function, first: Value, second: Value) -> float:
        """That, in one call of the function, an access through one pointer meets an access through the other.

        Indices within the function are taken to sweep on from where its pointers start. 0 is for distinct objects.
        """
        chance = 0.0
        for (a, p), (b, q) in product(self._sources(function, first), self._sources(function, second)):
            if a.offset is None or b.offset is None:
                a, b = _Source(a.root, 0), _Source(b.root, 0)
            chance += p * q * self._roots(function, a, b, 0)
        return min(chance, 1.0)

    def _roots(self, function: Function, first: _Source, second: _Source, depth: int) -> float:
        if first.root is second.root:
            return 1.0 if first.offset == second.offset is not None else SAME_OBJECT
        is_null = isinstance(first.root, Zero) or isinstance(second.root, Zero)
        if is_null or self._aliasing(function).are_distinct(first.root, second.root):
            return 0.0
        are_passed = all(isinstance(each.root, Argument | Symbol) for each in (first, second))
        sites = self._calls.sites(function) if are_passed and depth < _DEEPEST_CALLER else []
        calls = [(call, self._calls.frequencies(call.block.function).block[call.block]) for call in sites]
        total = sum(times for _, times in calls)
        if not total:
            return UNRELATED
        chance = sum(times / total * self._at_call(function, call, first, second, depth) for call, times in calls)
        elsewhere = _CUT_OFF if function.is_local else _CALLS_ELSEWHERE
        return (1 - elsewhere) * chance + elsewhere * UNRELATED

    def _at_call(self, callee: Function, call: Instruction, first: _Source, second: _Source, depth: int) -> float:
        caller = call.block.function

        def passed(source: _Source) -> Iterator[tuple[_Source, float]]:
            value = (
                call.arguments[callee.arguments.index(source.root)] if source.root in callee.arguments else source.root
            )
            for outer, share in self._sources(caller, value):
                is_known = outer.offset is not None and source.offset is not None
                yield _Source(outer.root, (outer.offset or 0) + (source.offset or 0) if is_known else None), share

        return sum(p * q * self._roots(caller, a, b, depth + 1) for a, p in passed(first) for b, q in passed(second))

    def _sources(self, function: Function, pointer: Value) -> list[tuple[_Source, float]]:
        """A chain that steps from each value to those that it is made from ends at the roots."""
        base, offset = split_offset(pointer)
        moves: dict[_Source, dict[_Source, float]] = {}
        pending = [_Source(base, offset)]
        for source in pending:
            if source not in moves:
                moves[source] = {}
                for earlier, share in self._steps(function, source):
                    moves[source][earlier] = moves[source].get(earlier, 0.0) + share
                pending += moves[source]
        visits = expected_visits({pending[0]: 1.0}, moves)
        return [(source, share) for source, share in visits.items() if not moves[source]]

    def _steps(self, function: Function, source: _Source) -> Iterator[tuple[_Source, float]]:
        value = source.root
        if not isinstance(value, Instruction | ConstExpr):
            return
        if value.opcode == "getelementptr":
            yield _Source(value.operands[0], None), 1.0
        elif isinstance(value, Instruction):
            for choice, share in self._choices(function, value):
                base, offset = split_offset(choice)
                # On the way to another choice, an offset could grow for ever round a loop.
                is_lost = source.offset is None or (offset and getattr(base, "opcode", "") in ("phi", "select"))
                yield _Source(base, None if is_lost else (source.offset or 0) + offset), share

    def _choices(self, function: Function, value: Instruction) -> list[tuple[Value, float]]:
        if value.opcode == "select":
            chance = select_probability(value)
            return [(value.operands[1], chance), (value.operands[2], 1 - chance)]
        if value.opcode != "phi":
            return []
        frequencies = self._calls.frequencies(function)
        edges = {block: frequencies.edge(block, value.block) for block in value.targets}
        return [(value.incoming(block), runs / frequencies.block[value.block]) for block, runs in edges.items() if runs]
