"""What speculation is told is likely: by the profile where it has seen the value, and by static analysis elsewhere."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from burnish.analysis.frequency import Frequencies
from burnish.ir.cfg import CFG, Loop
from burnish.ir.types import IntType
from burnish.ir.values import Constant, Value, const_int
from burnish.options import Options
from burnish.profile.observations import Observation, observations

_LEAST_PROBABILITY = 0.5


@dataclass(frozen=True)
class Guess:
    value: Value
    constant: Constant
    probability: float


class Likelihood:
    def __init__(self, cfg: CFG, options: Options) -> None:
        self.cfg = cfg
        self._observations = observations(cfg.function) if options.profile_use else {}

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies(self.cfg)

    def guesses(self) -> Iterator[Guess]:
        """The integers and call targets that have one value more often than not."""
        for value, seen in self._observations.items():
            guess = self._observed(value, seen)
            if guess and guess.probability >= _LEAST_PROBABILITY:
                yield guess

    def _observed(self, value: Value, seen: Observation) -> Guess | None:
        if seen.values and isinstance(value.type, IntType):
            bits, share = seen.values[0]
            return Guess(value, const_int(value.type, bits), share)
        if seen.callees and (callee := self.cfg.function.module.functions.get(seen.callees[0][0])):
            return Guess(value, callee.symbol, seen.callees[0][1])
        return None

    def apart(self, pairs: Iterable[tuple[Value, Value]]) -> float:
        """The probability that no two pointers of a pair lead into the same memory."""
        from burnish.analysis.pointers.overlap import Overlap

        overlap = Overlap(self.cfg.function.module)
        return math.prod(1 - overlap.chance(self.cfg.function, first, second) for first, second in pairs)

    def stays(self, value: Value, loop: Loop) -> float:
        """The probability that `value` is in one pass of the loop what it was in the pass before."""
        if not loop.defines(value):
            return 1.0
        seen = self._observations.get(value)
        if seen and seen.change_rate is not None:
            return 1 - seen.change_rate
        return 0.0
