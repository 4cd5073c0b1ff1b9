"""Fault heat: the lines of a function on which a harmful flip is likeliest to fall. It needs no solver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from burnish.analysis.faults.influence import susceptibility
from burnish.analysis.frequency import Frequencies
from burnish.errors import Position
from burnish.findings import Finding
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import position
from burnish.ir.model import Function, Instruction

#: A line that takes this share of the whole program's harmful flips is the place to start hardening.
_DOMINANT, _PRIORITY = 0.1, 0.2


@dataclass(frozen=True, kw_only=True)
class FaultHeat(Finding):
    """Flips are taken to fall evenly on the results that a call computes."""

    kind: ClassVar[str] = "fault-heat"

    #: This line's part of the function's flips that may do harm. It rests on frequencies, and so is an estimate.
    share: float
    #: Proved: a flip of a random bit of one of the line's results is masked with at least this probability.
    masked: float
    #: The results that it computes in all calls, each weighted by the chance that a flip of it does harm.
    exposure: float


def fault_heat(function: Function, calls: float = 1.0) -> Iterator[FaultHeat]:
    frequencies = Frequencies(CFG(function))
    chances = susceptibility(function)
    lines: dict[Position, list[Instruction]] = {}
    # A phi or an alloca has no place of its own, and no work is done for it.
    for site in (each for each in chances if each.opcode not in ("phi", "alloca")):
        lines.setdefault(position(site)._replace(column=0), []).append(site)
    harm = {line: sum(frequencies.block[site.block] * chances[site] for site in sites) for line, sites in lines.items()}
    total = sum(harm.values()) or 1.0
    for line, sites in lines.items():
        share, masked = harm[line] / total, 1 - sum(chances[site] for site in sites) / len(sites)
        masked = int(100 * masked) / 100
        yield FaultHeat(
            position=line,
            function=function.name,
            message=_message(share, masked),
            share=round(share, 3),
            masked=masked,
            exposure=calls * harm[line],
        )


def with_program_shares(lines: Sequence[FaultHeat]) -> Iterator[FaultHeat]:
    """Every function has a hottest line. Only those that matter to the whole program get a priority."""
    total = sum(line.exposure for line in lines)
    for line in lines:
        if line.exposure > _DOMINANT * total:
            message = _message(line.share, line.masked, f", and about {line.exposure / total:.0%} of the program's")
            yield replace(line, message=message, priority=_PRIORITY)
        else:
            yield line


def _message(share: float, masked: float, of_program: str = "") -> str:
    part = f"{share:.0%}" if share >= 0.01 else "under 1%"
    masking = f"; at least {masked:.0%} of the flips here are masked" if masked else ""
    return f"this line takes {part} of its function's harmful flips{of_program}{masking}"
