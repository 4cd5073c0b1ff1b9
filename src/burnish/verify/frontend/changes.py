"""Finds the symbols of two modules whose own code or value has changed, and the hazards that the changes add."""

from functools import cache, cached_property

from burnish.ir.fingerprint import SYMBOL, fingerprint, loop_properties, symbols_in
from burnish.ir.graph import reachable
from burnish.ir.module import Variable
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.interface import Interface, is_literal
from burnish.verify.frontend.renaming import NEW
from burnish.verify.frontend.sides import Side


class Changes:
    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new, self._sides = old, new, (old.interface, new.interface)

    def users(self, name: str) -> set[str]:
        """On either side."""
        return {user for side in self._sides for each in (name, name + NEW) for user in side.users.get(each, ())}

    @cached_property
    def edited(self) -> list[str]:
        """The definitions of both sides whose text differs, or that of a part of them."""
        old, new = self._sides
        names = {name: name if name in new.defined else name + NEW for name in old.defined if not _is_part(old, name)}
        before, after = map(_OwnText, self._sides)
        return [name for name, other in names.items() if other in new.defined and before.of(name) != after.of(other)]

    @cached_property
    def own(self) -> list[str]:
        """Those, and the functions that an edit elsewhere gives a hazard, even if that edit is proved."""
        suspects = {name for name in self._affected if self._mentions_restrict(name)} | self._retyped
        gaining = (
            name for name in sorted(suspects) if self._new.hazards(name) - self._old.hazards(name) or self._unseen(name)
        )
        return list(dict.fromkeys([*self.edited, *gaining]))

    def _unseen(self, name: str) -> set[Hazard]:
        """The demands that a change of a type adds to a function which the kernel takes for unchanged."""
        if name not in self._retyped or name in self.edited:
            return set()
        added = self._new.kernel_hazards(name) - self._old.kernel_hazards(name)
        return {Hazard(each.key, f"a type that {name} reaches by a pointer has changed") for each in added}

    def _mentions_restrict(self, name: str) -> bool:
        origin = self._new.origins.get(name)
        return name in self._old.origins and origin is not None and origin.file.syntax.mentions_restrict(origin.c_name)

    @cached_property
    def _retyped(self) -> set[str]:
        """The functions in which a change of a declaration has changed a type."""
        sides = self._old, self._new
        if [file.declarations for file in sides[0].files] == [file.declarations for file in sides[1].files]:
            return set()
        origins = {name: [side.origins[name] for side in sides] for name in sides[0].origins.keys() & sides[1].origins}
        return {
            name
            for name, (old, new) in origins.items()
            if old.file.syntax.types_in(old.c_name) != new.file.syntax.types_in(new.c_name)
        }

    @cached_property
    def _affected(self) -> set[str]:
        return reachable([*self.edited, *self._retyped], self.users)

    def reach(self, name: str) -> bool:
        """Whether it is edited, or leads to something that is."""
        return name in self._affected

    def hazards(self, name: str) -> tuple[set[Hazard], set[Hazard]]:
        """Of all that it leads to on each side, but for the functions that have the same on both."""
        old, new = (reachable([name], side.uses.__getitem__) for side in self._sides)
        alike = (old & new) - self._affected
        unseen = map(self._unseen, new & self._retyped)
        return self._old.hazards(*sorted(old - alike)), self._new.hazards(*sorted(new - alike)).union(*unseen)


def _is_part(side: Interface, name: str) -> bool:
    """Whether it has no definition of its own at file scope: a declaration, a literal, or a function's `static`."""
    symbol = side.globals[name]
    is_nested = isinstance(symbol, Variable) and "." in name and symbol.is_local and name not in side.roots
    return name not in side.defined or is_literal(symbol) or is_nested


class _OwnText:
    def __init__(self, side: Interface) -> None:
        self._side, self._alone = side, cache(self._without_parts)

    def of(self, name: str) -> dict[str, object]:
        side = self._side
        parts = reachable([name], lambda each: [used for used in side.uses[each] if _is_part(side, used)])
        return {each.removesuffix(NEW): self._alone(each) for each in parts}

    def _without_parts(self, name: str) -> object:
        text = fingerprint(self._side.module, name)
        symbols = [each.removesuffix(NEW) for each in symbols_in(text)]
        bare = SYMBOL.sub(lambda match: "@" if match[1] else match[0], text)
        return bare, symbols, loop_properties(self._side.module, name)
