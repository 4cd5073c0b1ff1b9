"""`burnish analyze likely`, called from Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from burnish.analysis.fuzzy.findings import LikelyAnalysis
from burnish.analysis.fuzzy.learned import Evidence
from burnish.analysis.fuzzy.logic import TNorm
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.inputs import Sources, find_units, parse_file
from burnish.passes.profile_load import read_summarised
from burnish.profile.observations import detach_all
from burnish.workers import Resources, TimedOut, map_items


@dataclass(frozen=True, kw_only=True)
class Unfinished(Finding):
    """A file about which nothing was learned."""

    severity: Severity = Severity.WARNING


@dataclass(frozen=True)
class _File:
    path: Path
    text: str
    mismatches: Sequence[Finding]


def analyze_likely(
    sources: Sources, *, profile: Path | None = None, norm: TNorm = TNorm.MINIMUM, resources: Resources = Resources()
) -> Iterator[Finding]:
    """What nearly always holds in each file, and warnings for a profile that does not fit or a lack of time."""
    units = find_units(sources)
    # The files are read here, since a cluster's workers may not have them.
    reading = map_items(partial(read_summarised, profile=profile), units, Resources(jobs=resources.jobs))
    files = [_File(unit.path, *outcome.unwrap()) for unit, outcome in zip(units, reading, strict=True)]
    analysis = partial(_analyse_file, is_profiled=profile is not None, norm=norm)
    for file, outcome in zip(files, map_items(analysis, files, resources), strict=True):
        yield from file.mismatches
        if isinstance(outcome, TimedOut):
            message = "the analysis of this file ran out of time"
            yield Unfinished(position=Position(str(file.path)), function="", message=message)
        else:
            yield from outcome.unwrap()


def _analyse_file(file: _File, is_profiled: bool, norm: TNorm) -> list[Finding]:
    module = parse_file(file.path, file.text)
    evidence = {function: Evidence(function.edit()) for function in module.definitions()} if is_profiled else {}
    # The profile's records would pass for the source's variables.
    detach_all(module)
    return list(LikelyAnalysis(module, evidence, norm).findings())
