"""Random simulation: evaluates terms on a few made-up inputs, to guess which are equal."""

import zlib

from burnish.semantics.concrete import INTEGERS, Word
from burnish.smt.bdd import Cond
from burnish.verify.kernel.terms.nodes import Node, meaning
from burnish.verify.kernel.undef import Undef

#: Unknowns are drawn below these limits, one for each run. Small values keep clear of overflow, on which the sides
#: may well differ.
_LIMITS = (2, 3, 7, 16, 37, 101, 127, 1 << 14)

Signature = tuple[int, ...]


class Samples:
    def __init__(self, undef: Undef) -> None:
        self._undef = undef
        self._runs: list[dict[Node, Word | bool]] = [{} for _ in _LIMITS]

    def of(self, node: Node) -> Signature:
        values = (self._value(run, node) for run in range(len(_LIMITS)))
        return tuple(value.value if isinstance(value, Word) else value for value in values)

    def truths(self, condition: Cond) -> Signature:
        return tuple(self._holds(run, condition) for run in range(len(_LIMITS)))

    def _holds(self, run: int, condition: Cond) -> bool:
        return condition.holds(lambda atom: self._value(run, atom))

    def _value(self, run: int, node: Node) -> Word | bool:
        values = self._runs[run]
        if node not in values:
            values[node] = self._evaluate(run, node)
        return values[node]

    def _evaluate(self, run: int, node: Node) -> Word | bool:
        if node.kind == "cases":
            arms = zip(node.data, node.operands, strict=True)
            return self._value(run, next(arm for test, arm in arms if self._holds(run, test)))
        if node in self._undef.readings:
            return self._value(run, self._undef.readings[node][0])
        if node.kind == "unknown":
            drawn = zlib.crc32(f"{run} {node.number}".encode()) * 0x9E3779B1 >> 16
            return INTEGERS.const(node.least + drawn % _LIMITS[run], node.bits)
        operands = [value for operand in node.operands if isinstance(value := self._value(run, operand), Word)]
        result: Word | bool = meaning(INTEGERS, node, operands, lambda test: self._holds(run, test))
        return result
