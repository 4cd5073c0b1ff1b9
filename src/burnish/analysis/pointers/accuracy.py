"""Measures the predicted points-to probabilities against the targets that a profiled run reached."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from burnish.analysis.pointers.analysis import PointsTo, Targets
from burnish.analysis.pointers.program import DereferenceSite
from burnish.errors import InputError, Position
from burnish.findings import Finding, Severity
from burnish.ir.debuginfo import position
from burnish.profile.annotate import Mismatch
from burnish.profile.format import Kind, Profile
from burnish.profile.sites import is_profiled


@dataclass(frozen=True, kw_only=True)
class Violation(Finding):
    """A run reached an object that had probability 0. That includes any other than one that had probability 1."""

    kind: ClassVar[str] = "pointers-violation"

    severity: Severity = Severity.ERROR
    #: The object's key in the profile.
    target: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Accuracy(Finding):
    """An error is the distance between two distributions, from 0 to 1: the Euclidean norm over the root of 2."""

    kind: ClassVar[str] = "pointers-check"

    #: Those that the run executed.
    dereferences: int
    violations: int
    #: The objects that were reached, and that only a rebuilt address accounts for.
    rebuilt: int
    mean_error: float
    #: Of an even guess over the same may-sets.
    uniform_error: float


def error(predicted: Mapping[str, float], observed: Counter[str]) -> float:
    total = observed.total()
    squares = sum(share * share for key, share in predicted.items() if key not in observed)
    squares += sum((predicted.get(key, 0.0) - count / total) ** 2 for key, count in observed.items())
    return math.sqrt(squares / 2)


def observed_sites(analysis: PointsTo, profile: Profile) -> Iterator[tuple[DereferenceSite, Counter[str]] | Mismatch]:
    """Each dereference that ran, with how often it reached each object."""
    for procedure in analysis.program.procedures.values():
        record = procedure.find_in(profile) if is_profiled(procedure.function) else None
        if isinstance(record, Mismatch):
            yield record
        elif record is not None:
            counted = ((site, record.at(Kind.OBJECT, site.key)) for site in procedure.dereferences)
            yield from ((site, counts) for site, counts in counted if counts)


def check(analysis: PointsTo, profile: Profile) -> Iterator[Finding]:
    """Violations and functions that the profile does not fit, and last the Accuracy."""
    escaped = {target.origin.key for target in analysis.escaped}
    errors, uniform_errors, violations, rebuilt = [], [], 0, 0
    for item in observed_sites(analysis, profile):
        if isinstance(item, Mismatch):
            yield item
            continue
        site, observed = item
        targets = analysis.targets(site.dereference.instruction, site.dereference.operand)
        predicted = _by_key(targets)
        possible = predicted.keys() | escaped if targets.unlisted else predicted.keys()
        errors.append(error(predicted, observed))
        uniform_errors.append(error(dict.fromkeys(possible, 1 / max(len(possible), 1)), observed))
        if targets.has_unknown_provenance:
            rebuilt += len(observed.keys() - possible)
            continue
        for key in observed.keys() - possible:
            violations += 1
            yield _violation(site, key, observed[key])
    if not errors:
        cause = "the profile has no dereference of this program; record it with -fburnish-profile-pointers"
        raise InputError(cause, Position(str(profile.path)))
    mean, uniform = sum(errors) / len(errors), sum(uniform_errors) / len(errors)
    aside = f" ({rebuilt} one that only a rebuilt address accounts for)" if rebuilt else ""
    yield Accuracy(
        position=Position(str(profile.path)),
        function="",
        message=f"{len(errors)} dereferences ran, and {violations or 'none'} reached an object of probability 0"
        f"{aside}; the mean error is {mean:.3f}, and that of an even guess over the same may-sets {uniform:.3f}",
        dereferences=len(errors),
        violations=violations,
        rebuilt=rebuilt,
        mean_error=mean,
        uniform_error=uniform,
    )


def _by_key(targets: Targets) -> dict[str, float]:
    """A run does not tell contexts apart."""
    shares: dict[str, float] = {}
    for target, share in targets.listed.items():
        shares[target.origin.key] = shares.get(target.origin.key, 0.0) + share
    return shares


def _violation(site: DereferenceSite, key: str, count: int) -> Violation:
    access = site.dereference.instruction
    message = f"this access reached {key} {count} times, which was given probability 0"
    return Violation(
        position=position(access), function=access.block.function.name, message=message, target=key, count=count
    )
