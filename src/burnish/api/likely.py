"""`burnish analyze likely`, and the functions on which users define fuzzy analyses, called from Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from burnish.analysis.fuzzy.findings import Survey
from burnish.analysis.fuzzy.learned import Evidence
from burnish.analysis.fuzzy.logic import TNorm
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.inputs import Form, Sources, Unit, find_units, read_text
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.passes import profile_use
from burnish.profile.observations import detach_all
from burnish.toolchain import llvm
from burnish.workers import Resources, TimedOut, map_items


@dataclass(frozen=True, kw_only=True)
class Unfinished(Finding):
    """A file about which nothing was learned."""

    severity: Severity = Severity.WARNING


def analyze_likely(
    sources: Sources, profile: Path | None = None, norm: TNorm = TNorm.MINIMUM, resources: Resources | None = None
) -> Iterator[Finding]:
    """What nearly always holds in each file, and warnings for a profile that does not fit or a lack of time."""
    survey = partial(_survey, profile=profile, norm=norm)
    units = find_units(sources)
    for unit, outcome in zip(units, map_items(survey, units, resources or Resources()), strict=True):
        if isinstance(outcome, TimedOut):
            message = "the analysis of this file ran out of time"
            yield Unfinished(position=Position(str(unit.path)), function="", message=message)
        else:
            yield from outcome.unwrap()


def load_functions(sources: Sources, profile: Path | None = None) -> dict[str, Function]:
    """The functions by name, in SSA form with debug information and with the profile's branch weights."""
    modules = (_load(unit, profile)[0] for unit in find_units(sources))
    return {function.name: function for module in modules for function in module.definitions()}


def _survey(unit: Unit, profile: Path | None, norm: TNorm) -> list[Finding]:
    module, mismatches = _load(unit, profile)
    evidence = {function: Evidence(function.edit()) for function in module.definitions()} if profile else {}
    # The profile's records would pass for the source's variables.
    detach_all(module)
    return [*mismatches, *Survey(module, evidence, norm).findings()]


def _load(unit: Unit, profile: Path | None) -> tuple[Module, list[Finding]]:
    if profile is None:
        return parse_module(read_text(unit, Form(promote_c=True, promote_ir=True, summaries=True))), []
    module = parse_module(read_text(unit, Form()))
    mismatches: list[Finding] = list(profile_use.run(module, Options(profile_use=Path(profile))))
    return parse_module(llvm.promote_to_ssa(str(module), infer_attributes=True)), mismatches
