"""The cost model of speculation: the likely gain against the guard and the growth of the code."""

from typing import NamedTuple

from burnish.analysis.block_frequency import entry_count
from burnish.errors import Position
from burnish.findings import Remark
from burnish.ir.model import Function

#: What one more instruction in the program is taken to cost, in cycles over a whole run.
_PRICE_OF_GROWTH = 2000
#: How often a function is taken to be called when no profile says.
_USUAL_CALLS = 1000
#: The expected gain must also be this share of the time that the code takes now.
_LEAST_SHARE = 0.1


class ExpectedGain(NamedTuple):
    """Cycles are for one call of the function."""

    function: Function
    probability: float
    #: The cycles saved if the guess is right, and those that the guard takes whether it is or not.
    gain: float
    guard: float
    #: The cycles that the code in question takes now, and the instructions that the change adds.
    present: float
    growth: int

    @property
    def expected(self) -> float:
        return self.probability * self.gain - self.guard

    @property
    def pays(self) -> bool:
        calls = entry_count(self.function)
        over_a_run = self.expected * (_USUAL_CALLS if calls is None else calls)
        return self.expected >= _LEAST_SHARE * self.present and over_a_run >= _PRICE_OF_GROWTH * self.growth

    def remark(self, pass_name: str, position: Position, guess: str, action: str) -> Remark:
        outcome = action if self.pays else "acting on that would not pay"
        numbers = (
            f"probability {self.probability:.3g}, gain {self.gain:,.0f} cycles a call, "
            f"guard {self.guard:,.0f}, {self.growth} more instructions"
        )
        return Remark(
            position=position,
            function=self.function.name,
            message=f"{guess}; {outcome} ({numbers})",
            pass_name=pass_name,
            applied=self.pays,
            priority=0.6 if self.pays else 0.05,
        )
