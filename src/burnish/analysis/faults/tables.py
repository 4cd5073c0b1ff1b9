"""Constant lookup tables in symbolic execution, read at a symbolic offset."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property

from burnish.analysis.faults.simplifier import Simplified
from burnish.smt.solver import Term

#: In bytes. A larger constant is taken for memory of unknown contents.
LARGEST_TABLE = 4096


class Table:
    """Little-endian. `lanes` gives the offset and value of each scalar, and is asked only if the table is read."""

    def __init__(self, alg: Simplified, size: int, align: int, lanes: Callable[[], Iterable[tuple[int, Term]]]) -> None:
        self._alg, self._size, self._align, self._lanes = alg, size, align, lanes
        self._word = cache(self._new_word)

    @cached_property
    def _bytes(self) -> list[Term]:
        alg = self._alg
        contents = [alg.variable("padding", 8) for _ in range(self._size)]
        for offset, value in self._lanes():
            count = (alg.bits(value) + 7) // 8
            whole = alg.resize(value, 8 * count)
            contents[offset : offset + count] = (alg.extract(whole, 8 * at, 8) for at in range(count))
        return contents

    def _new_word(self, offset: int, size: int) -> Term:
        return self._alg.concat(*reversed(self._bytes[offset : offset + size]))

    def read(self, offset: Term, size: int, align: int) -> Term:
        """Some value, if the access is misaligned or out of bounds."""
        alg, step = self._alg, min(align, self._align)
        starts = range(0, self._size - size + 1, step)
        words = [self._word(start, size) for start in starts] or [alg.const(0, 8 * size)]
        place = step.bit_length() - 1
        while len(words) > 1:
            is_odd = alg.to_condition(alg.extract(offset, place, 1))
            chosen = [alg.ite(is_odd, odd, even) for even, odd in zip(words[::2], words[1::2], strict=False)]
            words, place = chosen + words[2 * len(chosen) :], place + 1
        return words[0]
