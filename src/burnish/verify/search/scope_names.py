"""Guesses what the target's alias scopes stand for: scopes of the source, or ranges that a run-time check compares."""

from collections import defaultdict
from collections.abc import Iterator

from burnish.analysis.capture import underlying_objects
from burnish.ir.alias_scopes import SCOPE_METADATA, has_scopes, listed_scopes
from burnish.ir.model import Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import Value


def scope_names(source: Function, target: Function) -> dict[str, str]:
    """By the instructions that have kept their names; failing that, by description and order."""
    if source.module is target.module:
        return {}
    old, new = ([item for item in side.instructions() if has_scopes(item)] for side in (source, target))
    named, names = {item.name: item for item in old if item.name and not item.name.isdigit()}, dict[str, str]()
    for item in (item for item in new if item.name in named):
        for kind in sorted(SCOPE_METADATA):
            scopes, originals = listed_scopes(item, kind), listed_scopes(named[item.name], kind)
            names = dict(zip(scopes, originals, strict=True)) | names if len(scopes) == len(originals) else names
    free = _by_description(source, without=set(names.values()))
    for description, rest in _by_description(target, without=set(names)).items():
        names.update(zip(rest, free[description], strict=False))
    return names


def _by_description(function: Function, without: set[str]) -> dict[tuple[str, ...], list[str]]:
    lists = (listed_scopes(item, kind) for item in function.instructions() for kind in sorted(SCOPE_METADATA))
    groups = defaultdict(list)
    for scope in dict.fromkeys(scope for each in lists for scope in each if scope not in without):
        groups[tuple(item for item in function.module.metadata[scope].items if item.startswith('!"'))].append(scope)
    return groups


def scope_extents(target: Function) -> dict[str, tuple[Value, Value]]:
    """Each scope with the checked range that has the base of its accesses."""
    ranges = {frozenset(underlying_objects(start)): (start, end) for start, end in _checked_ranges(target)}
    extents = {}
    for item in (item for item in target.having(("load", "store")) if has_scopes(item)):
        if extent := ranges.get(frozenset(underlying_objects(item.operands[-1]))):
            extents.update(dict.fromkeys(listed_scopes(item, "alias.scope"), extent))
    return extents


def _checked_ranges(target: Function) -> Iterator[tuple[Value, Value]]:
    """Two ranges overlap if each starts before the other ends."""
    for both in target.having(("and",)):
        tests = [each for each in both.operands if isinstance(each, Instruction) and each.opcode == "icmp"]
        if len(tests) == 2 and all(each.predicate == "ult" and each.operands[0].type is PTR for each in tests):
            yield from ((one.operands[0], other.operands[1]) for one, other in (tests, tests[::-1]))
