"""Finds a function's record in a profile, and puts it on the IR of clang's front end."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import unquote

from burnish.findings import Remark, Severity
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.profile.format import Kind, Profile, Record
from burnish.profile.observations import Observation, attach
from burnish.profile.sites import Sites
from burnish.profile.watches import Watch, watches

_LARGEST_WEIGHT = 2**31 - 1
_VALUES_KEPT = 4


@dataclass(frozen=True, kw_only=True)
class Mismatch(Remark):
    """A function for which the profile has nothing of use."""

    kind: ClassVar[str] = "profile"

    pass_name: str = "profile-use"
    applied: bool = False
    severity: Severity = Severity.WARNING
    #: `stale` if the profile knows another version of the function, and `foreign` if it does not know it at all.
    problem: str


def find_record(profile: Profile, sites: Sites) -> Record | Mismatch:
    key, function = sites.function_key, sites.function
    versions = profile.versions(key.name)
    # Under another file's name it has moved, or is an inline function of which the linker kept that file's copy.
    same = [record for other, record in versions.items() if other.fingerprint == key.fingerprint]
    if function.is_local and key in versions:
        return versions[key]
    if same:
        return max(same, key=lambda record: record.entries)
    if any(other.unit == key.unit for other in versions):
        problem, cause = "stale", "has changed since it was profiled, or was compiled with other macros"
    else:
        problem, cause = "foreign", "was not part of the program that was profiled"
    message = f"the profile {profile.path} is {problem} here: '{function.name}' {cause}; estimates are used instead"
    return Mismatch(position=function_position(function), function=function.name, message=message, problem=problem)


def add_weights(sites: Sites, record: Record) -> None:
    """LLVM's own `!prof` metadata: the function's entry count, and weights on each branch that ran."""
    function = sites.function.edit()
    metadata = function.module.metadata
    entries = metadata.add(f'!{{!"function_entry_count", i64 {min(record.entries, 2**63 - 1)}}}')
    function.metadata = {**function.metadata, "prof": entries}
    for branch in sites.branches:
        counts = record.at(Kind.EDGE, sites.key(branch))
        if counts.total():
            scale = counts.total() // _LARGEST_WEIGHT + 1
            weights = (-(-counts[str(way)] // scale) for way in range(ways(branch)))
            node = metadata.add(f'!{{!"branch_weights", {", ".join(f"i32 {weight}" for weight in weights)}}}')
            branch.metadata = {**branch.metadata, "prof": node}


def ways(branch: Instruction) -> int:
    return len(branch.targets) or 2


def add_observations(sites: Sites, record: Record) -> None:
    for watch in watches(sites, CFG(sites.function)) if record.entries else ():
        if observation := observation_of(watch, sites, record):
            attach(observation, watch.value, watch.user)


def observation_of(watch: Watch, sites: Sites, record: Record) -> Observation | None:
    counts = record.at(Kind.WATCH, watch.site)
    runs = counts["runs"]
    if not runs:
        return None
    # Addresses differ from one run of a program to the next.
    values = [] if watch.value.type is PTR else _shares(record.at(Kind.VALUE, watch.site), runs)
    return Observation(
        site=watch.site,
        runs=runs,
        change_rate=counts["changes"] / counts["pairs"] if counts["pairs"] else None,
        values=tuple((int(bits), share) for bits, share in values),
        callees=tuple((unquote(name), share) for name, share in _shares(record.at(Kind.CALLEE, watch.site), runs)),
        learned=record.learned(watch.site),
        function=tuple(sites.function_key),
    )


def _shares(counts: Counter[str], runs: int) -> list[tuple[str, float]]:
    return [(detail, min(count / runs, 1.0)) for detail, count in counts.most_common(_VALUES_KEPT)]
