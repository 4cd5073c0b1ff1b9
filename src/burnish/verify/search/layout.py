"""Guesses the part of a certificate that comes before any run: what to inline, and which objects correspond."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from burnish.ir.model import Function, Instruction
from burnish.ir.values import ConstInt, Value
from burnish.semantics.expansions.library import constant_bytes, has_expansion
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.certificate import Certificate
from burnish.verify.kernel.frames import Local, is_static
from burnish.verify.search.scope_names import scope_names
from burnish.verify.search.views import TIERS

#: An optimiser turns a call of one of these into one of another, so they are expanded together.
_RELATIVES = (
    {"strcpy", "stpcpy", "strcat"},
    {"strcmp", "strncmp"},
    {"printf", "puts", "putchar"},
    {"fprintf", "fputs", "fputc", "putc", "fwrite"},
)


@dataclass(frozen=True)
class Layout(Certificate):
    #: The callees to inline, or None for all.
    inlined: frozenset[str] | None
    #: The numbers of the source's allocations that the target does without.
    elided: frozenset[int] = frozenset()
    expanded: frozenset[str] = frozenset()
    scopes: Mapping[str, str] = field(default_factory=dict)
    folds_as_llvm: bool = True
    views = TIERS

    def expands(self, library_function: str) -> bool:
        return library_function in self.expanded

    def scope_in_source(self, scope: str) -> str:
        return self.scopes.get(scope, scope)

    def inlines(self, callee: Function) -> bool:
        return self.inlined is None or callee.name in self.inlined

    def elides(self, allocation: Instruction) -> bool:
        if not self.elided or not _allocates(allocation):
            return False
        return list(filter(_allocates, allocation.block.function.instructions())).index(allocation) in self.elided

    def pair_objects(self, source: Sequence[Local], target: Sequence[Local]) -> Iterator[tuple[Local, Local]]:
        """By size; among those by name, by the calls that get them, by whether any does, and in the order of those."""
        olds, news = sorted(source, key=_first_shown), sorted(target, key=_first_shown)
        for likeness in (_name, _receivers, lambda local: local.is_private, lambda _: 0):
            for old in list(olds):
                fitting = (new for new in news if new.size == old.size and new.align >= old.align)
                if new := next((new for new in fitting if likeness(new) == likeness(old)), None):
                    olds.remove(old)
                    news.remove(new)
                    yield old, new


def _name(local: Local) -> object:
    name = getattr(local.origin, "name", "")
    return name if name and not name.isdigit() and local.is_private else local


def _receivers(local: Local) -> object:
    """The functions that are given it, each with the place of the argument."""
    calls = (each for each in local.observers if each.site and not intrinsic_name(each))
    found = {(call.callee, at) for call in calls for at, each in enumerate(call.arguments) if each in local.addresses}
    return found or local


def _first_shown(local: Local) -> tuple[int, ...]:
    assert isinstance(local.origin, Instruction)
    items = enumerate(local.origin.block.function.instructions()) if not local.is_private else ()
    uses = (
        (at, place)
        for at, item in items
        if item in local.observers
        for place, each in enumerate(item.operands)
        if each in local.addresses
    )
    return next(uses, (sys.maxsize,))


def _allocates(item: Instruction) -> bool:
    return bool((row := library_function(item)) and row.allocation) or (item.opcode == "alloca" and not is_static(item))


def layouts(source: Function, target: Function) -> Iterator[Layout]:
    """A callee is inlined if only one side calls it; failing that, if one side calls it less often."""
    old, new = (Counter(item.callee for item in function.instructions()) for function in (source, target))
    defined = {function.name for side in (source, target) for function in side.module.definitions()}
    uneven = {name for name in defined if old[name] != new[name]} - {source.name}
    one_sided = {name for name in uneven if not old[name] or not new[name]}
    before, after = (sum(map(_allocates, function.instructions())) for function in (source, target))
    elisions = [frozenset(range(before))] if before > after else []
    elisions += [frozenset([at]) for at in range(before)] if before == after + 1 > 1 else []
    (expanded, reordered), scopes = _called_otherwise(source, target), scope_names(source, target)
    # What only the target calls is most likely what it has inlined a caller of.
    for names in dict.fromkeys(map(frozenset, ({name for name in one_sided if old[name]}, one_sided, uneven))):
        for expansions in dict.fromkeys([expanded, frozenset[str](), expanded | reordered]):
            yield from (Layout(names, elided, expansions, scopes) for elided in elisions or [frozenset()])


def _called_otherwise(source: Function, target: Function) -> tuple[frozenset[str], frozenset[str]]:
    """The library functions that the sides do not call equally often with the same constants; or not in one order."""

    def calls(function: Function) -> list[tuple[str, tuple[object, ...]]]:
        def constant(argument: Value) -> object:
            return argument if isinstance(argument, ConstInt) else constant_bytes(function, argument)

        found = (call for call in function.having(("call",)) if has_expansion(call.callee or ""))
        return [(call.callee or "", tuple(map(constant, call.arguments))) for call in found]

    def with_relatives(names: set[str]) -> frozenset[str]:
        return frozenset(names.union(*(group for group in _RELATIVES if group & names)))

    old, new = calls(source), calls(target)
    uneven = {name for name, _ in (Counter(old) - Counter(new)) + (Counter(new) - Counter(old))}
    reordered = {before[0] for before, after in zip(old, new, strict=False) if before != after}
    return with_relatives(uneven), with_relatives(reordered)
