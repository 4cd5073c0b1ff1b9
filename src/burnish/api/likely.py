"""`burnish analyze likely`, called from Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from burnish.analysis.fuzzy.findings import Survey
from burnish.analysis.fuzzy.learned import Evidence
from burnish.analysis.fuzzy.logic import TNorm
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.inputs import Sources, Unit, find_units
from burnish.ir.parser import parse_module
from burnish.passes.profiled import read_summarised
from burnish.profile.observations import detach_all
from burnish.workers import Resources, TimedOut, map_items


@dataclass(frozen=True, kw_only=True)
class Unfinished(Finding):
    """A file about which nothing was learned."""

    severity: Severity = Severity.WARNING


def analyze_likely(
    sources: Sources, *, profile: Path | None = None, norm: TNorm = TNorm.MINIMUM, resources: Resources = Resources()
) -> Iterator[Finding]:
    """What nearly always holds in each file, and warnings for a profile that does not fit or a lack of time."""
    survey = partial(_survey, profile=profile, norm=norm)
    units = find_units(sources)
    for unit, outcome in zip(units, map_items(survey, units, resources), strict=True):
        if isinstance(outcome, TimedOut):
            message = "the analysis of this file ran out of time"
            yield Unfinished(position=Position(str(unit.path)), function="", message=message)
        else:
            yield from outcome.unwrap()


def _survey(unit: Unit, profile: Path | None, norm: TNorm) -> list[Finding]:
    text, mismatches = read_summarised(unit, profile)
    module = parse_module(text)
    evidence = {function: Evidence(function.edit()) for function in module.definitions()} if profile else {}
    # The profile's records would pass for the source's variables.
    detach_all(module)
    return [*mismatches, *Survey(module, evidence, norm).findings()]
