"""`burnish analyze pointers`: the likely targets of each dereference, in the source's names."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from burnish.analysis.pointers.analysis import PointsTo, Targets
from burnish.analysis.pointers.contexts import AbstractObject
from burnish.analysis.pointers.objects import REBUILT, AllocationSite, ObjectKind
from burnish.analysis.pointers.probabilities import RARE
from burnish.analysis.pointers.program import DereferenceSite, short_position
from burnish.findings import Finding
from burnish.ir.debuginfo import position
from burnish.ir.types import PTR

#: Stands for the unlikely members of a long list of targets.
OTHERS = "(others)"
_LONGEST_FULL_LIST = 32
_LEAST_LISTED = 1e-4
_LEAST_IN_TEXT = 5e-4
_MOST_IN_TEXT = 6


@dataclass(frozen=True, kw_only=True)
class PointerTargets(Finding):
    """Where one dereference goes."""

    kind: ClassVar[str] = "pointers"

    #: As the source spells it; empty if it has no name.
    pointer: str
    #: `read` or `write`.
    access: str
    #: The likeliest first. They sum to 1, unless no run can make the access.
    targets: Mapping[str, float]
    #: How many targets are possible, counting those among `(others)`, and a rebuilt address as one.
    may_set: int


def object_name(target: AbstractObject) -> str:
    """A block that comes from a wrapper such as `xmalloc` is named after the call of the wrapper."""
    instance = target.owner
    if target.origin.storage is ObjectKind.HEAP and instance is not None:
        call = None
        while instance.context is not None and instance.function.result_type is PTR:
            callee, (instance, call) = instance.function, instance.context
        if call is not None:
            return f"{callee.name} at {short_position(position(call.instruction))}"
    return target.origin.name


def distinct_names(targets: Mapping[AbstractObject, str]) -> dict[AbstractObject, str]:
    """Objects that share a name get their place added."""
    origins = Counter(name for name, _ in {(name, target.origin.key) for target, name in targets.items()})
    return {target: _with_place(name, target.origin) if origins[name] > 1 else name for target, name in targets.items()}


def _with_place(name: str, origin: AllocationSite) -> str:
    if origin.position is None:
        return name
    if origin.storage is ObjectKind.HEAP:
        return f"{name}:{origin.position.column}" if name == origin.name else name
    return f"{name} ({short_position(origin.position)})"


def percentage(probability: float) -> str:
    """Only certainty reads as 0% or 100%."""
    if 0 < probability < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < probability < 1 else f"{100 * probability:.1f}".removesuffix(".0") + "%"


class Reporter:
    def __init__(self, analysis: PointsTo) -> None:
        self._analysis = analysis
        self._name = cache(object_name)
        self._escaped_names = {self._name(target) for target in analysis.escaped}

    def findings(self) -> Iterator[PointerTargets]:
        return map(self.finding, self._analysis.sites())

    def finding(self, site: DereferenceSite) -> PointerTargets:
        access = site.dereference.instruction
        targets = self._analysis.targets(access, site.dereference.operand)
        shares, count = self.named(targets)
        kind = "write" if site.dereference.writes else "read"
        subject = f"this {kind} through '{site.pointer}'" if site.pointer else f"this {kind}"
        return PointerTargets(
            position=position(access),
            function=access.block.function.name,
            message=f"{subject} reaches {_listing(shares, count)}" if shares else f"no run can make {subject}",
            pointer=site.pointer,
            access=kind,
            targets=shares,
            may_set=count,
        )

    def named(self, targets: Targets) -> tuple[dict[str, float], int]:
        """The probability of each name, and how many names are possible."""
        listed = dict(targets.listed)
        if targets.unlisted and len(self._analysis.escaped) <= _LONGEST_FULL_LIST:
            listed = dict.fromkeys(self._analysis.escaped, targets.unlisted) | listed
        shares: dict[str, float] = {}
        for target, name in distinct_names({target: self._name(target) for target in listed}).items():
            shares[name] = shares.get(name, 0.0) + listed[target]
        count = len(shares)
        if targets.unlisted:
            count = len(self._escaped_names) + len({self._name(each) for each in listed} - self._escaped_names)
        if targets.has_unknown_provenance:
            shares[REBUILT.name], count = RARE, count + 1
        if count == 1:
            return dict.fromkeys(shares, 1.0), 1
        shares = dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))
        if count > _LONGEST_FULL_LIST or (targets.unlisted and len(self._analysis.escaped) > _LONGEST_FULL_LIST):
            shares = {name: share for name, share in shares.items() if share >= _LEAST_LISTED or name == REBUILT.name}
            if rest := max(1 - sum(shares.values()), 0.0):
                shares[OTHERS] = rest
        return shares, count


def _listing(shares: Mapping[str, float], count: int) -> str:
    shown = [name for name, share in shares.items() if share >= _LEAST_IN_TEXT and name != OTHERS][:_MOST_IN_TEXT]
    shown = list(shares) if count == len(shares) <= len(shown) + 1 else shown
    parts = [f"{name} {percentage(shares[name])}" for name in shown]
    if count > len(shown):
        rest = sum(share for name, share in shares.items() if name not in shown)
        parts.append(f"{count - len(shown)} more {percentage(rest)}")
    return ", ".join(parts)
