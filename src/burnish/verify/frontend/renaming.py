"""Guesses which static symbols of the target are the source's under other names.

No proof rests on the guesses: any renaming that keeps names apart and leaves the roots alone keeps a module's meaning.
"""

from collections import defaultdict
from collections.abc import Iterator

from burnish.ir.fingerprint import definition_text, fingerprint, renamed, symbols_in
from burnish.ir.model import Function
from burnish.ir.module import Variable
from burnish.verify.frontend.interface import Global, Interface, is_literal

#: It ends the name of an object of the target that is not the source's object of that name.
NEW = " (new)"


def guess_names(old: Interface, new: Interface, is_c: bool) -> dict[str, str]:
    """From names of the target to those that it should have."""
    names = dict(_literals(old, new))
    lost, gained = _alone(old, new), _alone(new, old)
    for guesses in (_alike, _in_the_same_place):
        for name, old_name in guesses(old, new, lost, gained):
            if name in gained and old_name in lost:
                names[name] = old_name
                gained.remove(name)
                lost.remove(old_name)
    # Two tables that differ are two objects, and then what is read from each can be compared. No pass of
    # LLVM's edits a table, so in IR that is left to the prover to refuse.
    for name in old.defined.keys() & new.defined.keys() - names.keys():
        if is_c and _holds_other_numbers(old, new, name):
            names[name] = name + NEW
    return {name: other for name, other in names.items() if name != other}


def _literals(old: Interface, new: Interface) -> Iterator[tuple[str, str]]:
    """Clang numbers string literals in order, so one edit renames all that follow it."""
    known = defaultdict(list)
    for name in _movable_literals(old):
        known[fingerprint(old.module, name)].append(name)
    literals = {name: fingerprint(new.module, name) for name in _movable_literals(new)}
    unmatched = []
    for name, contents in literals.items():
        if name in known[contents]:
            known[contents].remove(name)
            yield name, name
        else:
            unmatched.append(name)
    for name in unmatched:
        free = [each for each in known[literals[name]] if each in literals or each not in new.globals]
        if free:
            known[literals[name]].remove(free[0])
            yield name, free[0]
        elif name in old.globals:
            yield name, name + NEW


def _movable_literals(side: Interface) -> list[str]:
    return [name for name, each in side.defined.items() if is_literal(each) and name not in side.roots]


def _alone(side: Interface, other: Interface) -> list[str]:
    statics = (name for name, each in side.defined.items() if each.is_local and not is_literal(each))
    return [name for name in statics if name not in other.globals and name not in side.roots]


def _alike(old: Interface, new: Interface, lost: list[str], gained: list[str]) -> list[tuple[str, str]]:
    """Where just one static of each side has that definition and those users."""

    def by_role(side: Interface, other: Interface, names: list[str]) -> dict[object, list[str]]:
        roles = defaultdict(list)
        for name in names:
            definition = renamed(fingerprint(side.module, name), {name: "itself"})
            users = frozenset(each for each in side.users[name] if each in other.globals)
            roles[definition, users].append(name)
        return dict(roles.items())

    before, after = by_role(old, new, lost), by_role(new, old, gained)
    unique = (role for role in after if len(after[role]) == len(before.get(role, ())) == 1)
    return [(after[role][0], before[role][0]) for role in unique]


def _in_the_same_place(old: Interface, new: Interface, lost: list[str], gained: list[str]) -> Iterator[tuple[str, str]]:
    """What a table of both sides points to, or a function of both takes the address of."""
    pending = [(name, name) for name in old.defined if name in new.defined] if lost and gained else []
    for new_name, name in pending:
        is_table = isinstance(old.defined[name], Variable)
        before, after = (
            [each for each in dict.fromkeys(symbols_in(definition_text(side.module, owner))) if each in alone]
            for side, owner, alone in ((old, name, lost), (new, new_name, gained))
        )
        for first, second in zip(before, after, strict=True) if len(before) == len(after) else ():
            is_callback = first in old.address_taken and isinstance(old.defined[first], Function)
            if (is_table or is_callback) and _shape(old.defined[first]) is _shape(new.defined[second]):
                pending.append((second, first))
                yield second, first


def _shape(symbol: Global) -> object:
    return symbol.signature if isinstance(symbol, Function) else symbol.definition.value_type


def _holds_other_numbers(old: Interface, new: Interface, name: str) -> bool:
    """Whether it is a static table that only functions use, with other contents on each side."""
    contents = set()
    for side in (old, new):
        table = side.defined[name]
        is_table = isinstance(table, Variable) and table.text.startswith("internal constant")
        if not is_table or name in side.roots or side.users[name] & side.module.variables.keys():
            return False
        contents.add(str(side.module.variables[name].definition.initializer))
    return len(contents) > 1 and not any(map(symbols_in, contents))
