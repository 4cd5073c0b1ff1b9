"""Guesses the part of a certificate that comes before any run: what to inline, and which objects correspond."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from burnish.ir.model import Function, Instruction
from burnish.semantics.libcalls import library_function
from burnish.verify.kernel.certificate import Certificate
from burnish.verify.kernel.frames import Local, is_static


class Layout(Certificate):
    def __init__(self, inlined: frozenset[str] | None, elided: frozenset[int] = frozenset()) -> None:
        """`inlined` names the callees to inline, or is None for all. `elided` counts the source's allocations."""
        self._inlined, self._elided = inlined, elided

    def inlines(self, callee: Function) -> bool:
        return self._inlined is None or callee.name in self._inlined

    def elides(self, allocation: Instruction) -> bool:
        if not self._elided or not _allocates(allocation):
            return False
        return list(filter(_allocates, allocation.block.function.instructions())).index(allocation) in self._elided

    def pair_objects(self, source: Sequence[Local], target: Sequence[Local]) -> Iterator[tuple[Local, Local]]:
        """By size; among those by name, then by whether other code sees them, and in the order in which it does."""
        olds, news = sorted(source, key=_first_shown), sorted(target, key=_first_shown)
        for likeness in (lambda local: (_name(local), local.is_private), lambda local: local.is_private, lambda _: 0):
            for old in list(olds):
                fitting = (new for new in news if new.size == old.size and new.align >= old.align)
                if new := next((new for new in fitting if likeness(new) == likeness(old)), None):
                    olds.remove(old)
                    news.remove(new)
                    yield old, new


def _name(local: Local) -> object:
    name = getattr(local.origin, "name", "")
    return name if name and not name.isdigit() and local.is_private else local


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
    # What only the target calls is most likely what it has inlined a caller of.
    for names in dict.fromkeys(map(frozenset, ({name for name in one_sided if old[name]}, one_sided, uneven))):
        yield from (Layout(names, elided) for elided in elisions or [frozenset()])
