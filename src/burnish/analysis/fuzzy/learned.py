"""What a profile says of a value: what refinement has learned if it has, and else the plain counts."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from burnish.ir.model import Function
from burnish.ir.types import PTR, IntType
from burnish.ir.values import Constant, Value, const_int
from burnish.profile.observations import Observation, observations

#: Once the counts have grown by this factor since refinement, they are the newer evidence.
_OUTDATED = 2
_HALF_WORD = 1 << 32


class Learned(NamedTuple):
    #: How many runs the profile had counted at the site.
    runs: int
    stays: float
    #: The likeliest value's degree, and its bits or the `checksum` of a function's name.
    share: float
    identity: int

    def numbers(self) -> list[float]:
        """As the profile keeps it. A float cannot hold 64 bits."""
        return [self.runs, round(self.stays, 6), round(self.share, 6), *divmod(self.identity, _HALF_WORD)]

    @classmethod
    def of(cls, numbers: Sequence[float]) -> Self | None:
        if len(numbers) != 5 or not all(map(math.isfinite, numbers)):
            return None
        runs, stays, share, high, low = numbers
        return cls(int(runs), stays, share, int(high) * _HALF_WORD + int(low))


def checksum(name: str) -> int:
    return zlib.crc32(name.encode(errors="surrogateescape"))


class Evidence:
    """For one function."""

    def __init__(self, function: Function) -> None:
        self._functions = function.module.functions
        self._observations = observations(function)

    def stays(self, value: Value) -> float | None:
        """How often the value is what it was at the run before, if that was seen."""
        seen = self._observations.get(value)
        if seen is None or seen.change_rate is None:
            return None
        learned = _current(seen)
        return learned.stays if learned else 1 - seen.change_rate

    def constants(self) -> dict[Value, Mapping[Constant, float]]:
        """For each integer and call target that was seen, its common values."""
        watched = self._observations.items()
        return {value: self._common(value, seen) for value, seen in watched if not isinstance(value, Constant)}

    def _common(self, value: Value, seen: Observation) -> dict[Constant, float]:
        learned = _current(seen)
        if isinstance(value.type, IntType):
            shares = [(learned.identity, learned.share)] if learned else seen.values
            return {const_int(value.type, bits): share for bits, share in shares}
        callees = dict(seen.callees)
        if learned and value.type is PTR:
            callees = {name: learned.share for name in self._functions if checksum(name) == learned.identity}
        return {self._functions[name].symbol: share for name, share in callees.items() if name in self._functions}


def _current(seen: Observation) -> Learned | None:
    learned = Learned.of(seen.learned)
    return learned if learned and seen.runs < _OUTDATED * learned.runs else None
