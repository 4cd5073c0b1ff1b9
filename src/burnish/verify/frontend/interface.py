"""Says what two files have that no pair of functions covers."""

from collections.abc import Iterator
from pathlib import Path

from burnish.ir.fingerprint import fingerprint, symbols_in
from burnish.ir.module import Module

_LISTS = {"llvm.global_ctors": "before main", "llvm.global_dtors": "at exit"}


def notes(before: Module, after: Module, paths: tuple[Path, Path]) -> Iterator[str]:
    """A function that one file alone defines is compared only as a part of its callers."""
    for module, other, path in ((before, after, paths[0]), (after, before, paths[1])):
        alone = _defined(module) - _defined(other)
        if names := [function.name for function in module.definitions() if function.name in alone]:
            yield f"{path}: note: defined only here, so compared only where called: {', '.join(names)}"
    exported = (name for name, each in before.variables.items() if not each.is_local and each.definition.initializer)
    changed = [name for name in exported if name not in _LISTS and _contents(before, name) != _contents(after, name)]
    if changed:
        yield f"{paths[1]}: note: variables that other files can see are changed or gone: {', '.join(changed)}"


def uncalled_changes(before: Module, after: Module) -> Iterator[tuple[str, str]]:
    """Each function that runs without being called, and no longer in the same place in that order; with the reason."""
    for name, when in _LISTS.items():
        old, new = (fingerprint(module, name) for module in (before, after))
        ours, theirs = symbols_in(old), symbols_in(new)
        differing = sorted(set(ours) ^ set(theirs)) or ours
        for function in differing if old != new else ():
            yield function, f"it runs {when}, and what runs then has changed"


def _defined(module: Module) -> set[str]:
    return {function.name for function in module.definitions() if "available_externally" not in function.keywords}


def _contents(module: Module, name: str) -> str | None:
    variable = module.variables.get(name)
    return str(variable.definition.initializer) if variable and not variable.is_local else None
