"""The text of a definition in a form that can be compared between modules, and the symbols that it refers to."""

import re
from collections.abc import Mapping

from burnish.ir.graph import reachable
from burnish.ir.module import Module
from burnish.ir.names import quote, unquote

#: A string is matched too, so that nothing in it is taken for the start of a name.
SYMBOL = re.compile(r'@("[^"]*"|[-\w$.]+)|"[^"]*"')
#: A string is matched too, and kept, so that nothing in it is taken for a comment.
_DEBUG = re.compile(r'("[^"\n]*")|,? !dbg !\d+|^ +#dbg_.*\n|, !llvm\.loop !\d+| +;.*', re.MULTILINE)
_BRANCH = re.compile(r"^ +(?:br |\]|indirectbr |to label |invoke |callbr )(?:.*, !llvm\.loop (!\d+))?", re.MULTILINE)
_REFERENCE = re.compile(r'%?"[^"]*"|#\d+|!\d+|%[-\w$.]+')


def symbols_in(text: str) -> list[str]:
    return [unquote(token) for token in SYMBOL.findall(text) if token]


def renamed(text: str, names: Mapping[str, str]) -> str:
    """With each symbol in `names` replaced, all at once."""

    def replacement(match: re.Match[str]) -> str:
        return f"@{quote(names[unquote(match[1])])}" if match[1] and unquote(match[1]) in names else match[0]

    return SYMBOL.sub(replacement, text) if names else text


def definition_text(module: Module, name: str) -> str:
    """Without debug information, comments and loop metadata. An edited function's equals no other's."""
    owner = module.functions.get(name) or module.variables.get(name)
    return _DEBUG.sub(r"\1", owner.text or str(id(owner))) if owner else ""


def fingerprint(module: Module, name: str) -> str:
    """The text of a definition, with its attribute groups, metadata and named types expanded."""
    return expanded(module, definition_text(module, name))


def expanded(module: Module, text: str) -> str:
    seen: dict[str, int] = {}
    tables: dict[str, Mapping[str, str]] = {'"': {}, "#": module.attribute_groups, "%": module.type_definitions}
    tables["!"] = module.metadata.definitions

    def expand(match: re.Match[str]) -> str:
        word = match[0]
        body = tables[word[0]].get(word)
        if body is None or word in seen:
            return word if body is None else f"<{seen[word]}>"
        seen[word] = len(seen)
        return f"<{_REFERENCE.sub(expand, body)}>"

    return _REFERENCE.sub(expand, text)


def loop_properties(module: Module, name: str) -> list[tuple[int, str]]:
    """The loop metadata that `fingerprint` leaves out, such as `mustprogress`, by the index of its branch."""
    function, metadata = module.functions.get(name), module.metadata
    properties = []
    for index, node in enumerate(_BRANCH.findall(function.text or "") if function else ()):
        items = metadata[node].items if node else ()
        # LLVM ignores a node that does not begin with itself.
        for item in items[1:] if items[:1] == (node,) else ():
            if "!DILocation(" not in metadata.definitions.get(item, ""):
                properties.append((index, expanded(module, item)))
    return properties


def involves_static(module: Module, name: str) -> bool:
    """Whether a function is local to its module, or leads to a function or variable that is."""
    names = reachable([name], lambda name: symbols_in(definition_text(module, name)))
    return any(owner.is_local for each in names if (owner := module.functions.get(each) or module.variables.get(each)))
