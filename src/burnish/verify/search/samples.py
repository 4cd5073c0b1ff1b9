"""Random simulation: evaluates terms on a few made-up inputs, to guess which are equal."""

import math
import zlib

from burnish.semantics.concrete import INTEGERS, Word
from burnish.smt.bdd import Cond
from burnish.verify.kernel.terms.nodes import Node, meaning
from burnish.verify.kernel.undef import Undef

#: Unknowns are drawn below these limits, one for each run. Small values keep clear of overflow, on which the sides
#: may well differ.
_LIMITS = (2, 3, 7, 16, 37, 101, 127, 1 << 14)
#: The limits of further runs, for what overflow does not disturb.
_WIDE_LIMITS = (1 << 40, 1 << 44)

Signature = tuple[int, ...]


class Samples:
    def __init__(self, undef: Undef) -> None:
        self._undef = undef
        self._runs: list[dict[Node, Word | bool]] = [{} for _ in _LIMITS + _WIDE_LIMITS]

    def of(self, node: Node) -> Signature:
        return tuple(self._number(run, node) for run in range(len(_LIMITS)))

    def truths(self, condition: Cond) -> Signature:
        return tuple(self._holds(run, condition) for run in range(len(_LIMITS)))

    def margins(self, atom: Node, is_reversed: bool = False) -> Signature | None:
        """How far apart the operands of a comparison are. This tells apart tests that few inputs pass.

        Only a few low bits count, so that widths do not. Reversed, they are those of `b == a` for `a == b`, and
        of `b <= a` for `a < b`. None is for other atoms, and for margins that never change.
        """
        if atom.kind not in ("eq", "ult", "slt"):
            return None
        (a, b), runs = atom.operands, range(len(self._runs))
        gaps = [self._number(run, a) - self._number(run, b) for run in runs]
        if len(set(gaps)) == 1:
            return None
        if atom.kind == "eq":
            scale = math.gcd(*gaps)
            gaps = [gap // (scale & -scale) * (-1 if is_reversed else 1) for gap in gaps]
        elif is_reversed != (atom.kind == "ult" and b.is_constant and b.data == 1 << b.bits - 1):
            # The second is how `0 <= a` is written.
            gaps = [~gap for gap in gaps]
        return tuple(gap % 128 for gap in gaps)

    def _number(self, run: int, node: Node) -> int:
        value = self._value(run, node)
        return value.value if isinstance(value, Word) else value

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
            return INTEGERS.const(node.least + drawn % (_LIMITS + _WIDE_LIMITS)[run], node.bits)
        operands = [value for operand in node.operands if isinstance(value := self._value(run, operand), Word)]
        result: Word | bool = meaning(INTEGERS, node, operands, lambda test: self._holds(run, test))
        return result
