"""Uses what a whole C file shows about its `static` names, which a comparison of two functions cannot see.

Each step keeps the meaning of its module: only local names change, and only what is never written becomes constant.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from burnish.ir.fingerprint import SYMBOL, fingerprint, symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import quote, unquote
from burnish.ir.parser import parse_module
from burnish.ir.values import Constant, ConstExpr, Symbol, Value

#: As the attribute `section` leaves it, or `#pragma clang section`.
_SECTION = re.compile(r', section "|"\w+-section"=')


class _Role(NamedTuple):
    definition: str
    #: The functions of both files that mention it.
    users: frozenset[str]


def reconciled(source: str, target: str) -> tuple[str, str]:
    """The texts of two modules, in which a static that was only renamed has its old name again."""
    before, after = parse_module(source), parse_module(target)
    if renamed := dict(_renamings(before, after)):
        target = _with_names(target, renamed)
        after = parse_module(target)
    names = sorted({name for module in (before, after) for name in _statics(module)})
    unwritten = [name for name in names if all(_is_never_written(module, name) for module in (before, after))]
    source, target = (_with_constants(text, unwritten) for text in (source, target))
    # Two tables that differ are two objects, and then what is read from each can be compared.
    changed = [name for name in unwritten if _holds_other_numbers(before, after, name)]
    return source, _with_names(target, {name: f"{name} (new)" for name in changed})


def _statics(module: Module) -> dict[str, Variable]:
    """Literals are left out: they are private, and known by their contents."""
    return {name: each for name, each in module.variables.items() if each.text.startswith("internal ")}


def _renamings(before: Module, after: Module) -> Iterator[tuple[str, str]]:
    """Each new name with the old one, where just one static of each side is defined so and has those users."""
    old, new = _lost(before, after), _lost(after, before)
    return ((names[0], old[role][0]) for role, names in new.items() if len(names) == len(old.get(role, ())) == 1)


def _lost(module: Module, other: Module) -> dict[_Role, list[str]]:
    functions = [function.name for function in module.definitions() if function.is_local]
    lost: dict[_Role, list[str]] = {}
    for name in (*_statics(module), *functions):
        if name not in other.variables and name not in other.functions:
            users = (each.name for each in module.definitions() if _mentions(each.text or "", name))
            definition = _with_names(fingerprint(module, name), {name: "itself"})
            lost.setdefault(_Role(definition, frozenset(other.functions.keys() & users)), []).append(name)
    return lost


def _mentions(text: str, name: str) -> bool:
    return f"@{quote(name)}" in text and name in symbols_in(text)


def _with_names(text: str, names: Mapping[str, str]) -> str:
    def renamed(match: re.Match[str]) -> str:
        return f"@{quote(names[unquote(match[1])])}" if match[1] and unquote(match[1]) in names else match[0]

    return SYMBOL.sub(renamed, text) if names else text


def _with_constants(text: str, names: list[str]) -> str:
    for name in names:
        text = text.replace(f"\n@{quote(name)} = internal global ", f"\n@{quote(name)} = internal constant ")
    return text


def _is_never_written(module: Module, name: str) -> bool:
    variable = module.variables.get(name)
    if variable is None or not variable.is_local:
        return variable is None and name not in module.functions
    if variable.definition.kind == "constant":
        return True
    # The linker may give other code a way into a section.
    if _SECTION.search(fingerprint(module, name)):
        return False
    if any(_mentions(each.text, name) for each in module.variables.values()):
        return False
    return all(_only_loads(each, name) for each in module.definitions() if _mentions(each.text or "", name))


def _only_loads(function: Function, name: str) -> bool:
    users = function.users()
    roots: list[Value] = [each for each in users if isinstance(each, Constant) and name in symbols_in(str(each))]
    if not all(
        isinstance(each, Symbol) or (isinstance(each, ConstExpr) and each.opcode == "getelementptr") for each in roots
    ):
        return False
    addresses = reachable(
        roots, lambda value: [user for user in users.get(value, ()) if user.opcode == "getelementptr"]
    )
    uses = (user for address in addresses for user in users.get(address, ()))
    return all(user.opcode == "getelementptr" or (user.opcode == "load" and not user.flags) for user in uses)


def _holds_other_numbers(before: Module, after: Module, name: str) -> bool:
    if name not in before.variables or name not in after.variables:
        return False
    contents = {str(module.variables[name].definition.initializer) for module in (before, after)}
    return len(contents) > 1 and not any(map(symbols_in, contents))
