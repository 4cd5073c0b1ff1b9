"""Guesses which of the source's alias scopes each of the target's is, since two modules number them differently."""

from collections import defaultdict

from burnish.ir.alias_scopes import SCOPE_METADATA, has_scopes, listed_scopes
from burnish.ir.model import Function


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
