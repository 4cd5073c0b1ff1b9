"""Exhaustive evaluation of solver terms on every assignment. For narrow inputs this beats the solver."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from bitwuzla import Kind

from burnish.analysis.faults.simplifier import Simplified
from burnish.errors import Unsupported
from burnish.ir.graph import postorder
from burnish.semantics.arrays import ARRAYS, MAX_BITS, Words, words
from burnish.smt.solver import Term
from burnish.workers.cpu_timeout import OutOfTime

_MOST_ASSIGNMENTS = 1 << 28
_CHUNK = 1 << 16
#: For one term on one assignment.
_SECONDS = 3e-10


def _holds(a: Words) -> np.ndarray:
    return a.values.view(np.bool_)


def _ite(condition: Words, a: Words, b: Words) -> Words:
    return ARRAYS.ite(_holds(condition), a, b)


def _test(test: Callable[[Words, Words], np.ndarray]) -> Callable[[Words, Words], Words]:
    return lambda a, b: ARRAYS.from_condition(test(a, b))


def _folded(operation: Callable[[Words, Words], Words]) -> Callable[..., Words]:
    return lambda *operands: reduce(operation, operands)


#: The kinds that the solver's rewriting leaves, as SMT-LIB defines them. A condition is a word of one bit.
_KINDS: dict[Kind, Callable[..., Words]] = {
    **dict.fromkeys([Kind.NOT, Kind.BV_NOT], ARRAYS.invert),
    **dict.fromkeys([Kind.AND, Kind.BV_AND], _folded(ARRAYS.and_)),
    **dict.fromkeys([Kind.XOR, Kind.BV_XOR], _folded(ARRAYS.xor)),
    **dict.fromkeys([Kind.EQUAL, Kind.BV_COMP], _test(ARRAYS.eq)),
    Kind.ITE: _ite,
    Kind.BV_ADD: _folded(ARRAYS.add),
    Kind.BV_MUL: _folded(ARRAYS.mul),
    Kind.BV_UDIV: lambda a, b: ARRAYS.ite(b.values == 0, ARRAYS.like(a, -1), ARRAYS.udiv(a, b)),
    Kind.BV_UREM: lambda a, b: ARRAYS.ite(b.values == 0, a, ARRAYS.urem(a, b)),
    Kind.BV_SHL: ARRAYS.shl,
    Kind.BV_SHR: ARRAYS.lshr,
    Kind.BV_ASHR: ARRAYS.ashr,
    Kind.BV_ULT: _test(ARRAYS.ult),
    Kind.BV_SLT: _test(ARRAYS.slt),
    Kind.BV_CONCAT: ARRAYS.concat,
}


@dataclass(frozen=True)
class _Step:
    compute: Callable[..., Words]
    #: The earlier steps that it reads.
    inputs: list[int]


class ExhaustiveEvaluation:
    """Of `questions`, under the assumption `fact`. Raises Unsupported if there are too many assignments."""

    def __init__(self, alg: Simplified, fact: Term, questions: Sequence[Term]) -> None:
        self._alg = alg
        self._assignments = 1
        parts = postorder([fact, *questions], lambda term: term.children())
        self._applications = [term for term in parts if term.kind() == Kind.APPLY]
        if len(self._applications) >= _MOST_ASSIGNMENTS.bit_length():
            raise Unsupported("too many assignments")
        self._nodes: dict[Term, tuple[Callable[..., Words], list[Term]]] = {}
        order = postorder([fact, *questions], self._expand)
        number = {term: index for index, term in enumerate(order)}
        self._steps = [_Step(self._nodes[term][0], [number[t] for t in self._nodes[term][1]]) for term in order]
        self._results = [number[term] for term in (fact, *questions)]
        self._last_use = {used: index for index, step in enumerate(self._steps) for used in step.inputs}
        self._last_use |= dict.fromkeys(self._results, len(order))
        self._chunk = np.zeros(0, np.uint32)

    @property
    def seconds(self) -> float:
        """An estimate."""
        return _SECONDS * len(self._steps) * math.ceil(self._assignments / _CHUNK) * _CHUNK

    def _expand(self, term: Term) -> list[Term]:
        self._nodes[term] = self._node(term)
        return self._nodes[term][1]

    def _node(self, term: Term) -> tuple[Callable[..., Words], list[Term]]:
        kind, is_condition = term.kind(), term.sort().is_bool()
        bits = 1 if is_condition else self._alg.bits(term)
        if bits > MAX_BITS:
            raise Unsupported("wide words")
        if kind == Kind.VALUE:
            return partial(ARRAYS.const, int(term.value() if is_condition else term.value(10)), bits), []
        if kind == Kind.CONSTANT:
            return self._variable(self._alg.ranges.get(term, 1 << bits), bits), []
        if kind == Kind.APPLY:
            return (lambda result: result), [self._application(term, bits)]
        if kind == Kind.BV_EXTRACT:
            return partial(ARRAYS.extract, low=term.indices()[1], bits=bits), term.children()
        if kind not in _KINDS:
            raise Unsupported(kind.name)
        return _KINDS[kind], term.children()

    def _variable(self, values: int, bits: int) -> Callable[[], Words]:
        """One digit of the assignment's number."""
        weight = self._assignments
        self._assignments *= values
        if self._assignments > _MOST_ASSIGNMENTS:
            raise Unsupported("too many assignments")
        return lambda: words(self._chunk // weight % values, bits)

    def _application(self, term: Term, bits: int) -> Term:
        """An unknown function gives what it gave before for equal arguments, and otherwise any value."""
        alg, (function, *arguments) = self._alg, term.children()
        result = alg.variable("result", bits)
        for other in self._applications:
            # A term is younger than its parts, so this makes no cycle.
            if other.id() < term.id() and other.children()[0] == function:
                result = alg.ite(alg.all(*map(alg.eq, arguments, other.children()[1:])), other, result)
        return result

    def greatest(self) -> Iterator[list[int]]:
        """The greatest value of each question so far, after each chunk of assignments."""
        best = [0] * (len(self._results) - 1)
        for start in range(0, self._assignments, _CHUNK):
            if time.process_time() > self._alg.deadline:
                raise OutOfTime
            self._chunk = np.arange(start, min(start + _CHUNK, self._assignments), dtype=np.uint32)
            fact, *answers = self._evaluate()
            best = [max(old, int((new.values * fact.values).max())) for old, new in zip(best, answers, strict=True)]
            yield best

    def _evaluate(self) -> list[Words]:
        values: dict[int, Words] = {}
        for index, step in enumerate(self._steps):
            values[index] = step.compute(*(values[used] for used in step.inputs))
            for used in step.inputs:
                if self._last_use[used] == index:
                    values.pop(used, None)
        return [values[index] for index in self._results]
