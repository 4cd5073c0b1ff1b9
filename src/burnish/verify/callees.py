"""Tells which defined callees are the same on both sides, and so may be taken for outside code."""

import re
from functools import cached_property

from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.verify.encoding.symbols import symbols_in

_DEBUG = re.compile(r",? !dbg !\d+|^ +#dbg_.*\n|, !llvm\.loop !\d+| +;.*", re.MULTILINE)
_REFERENCE = re.compile(r'"[^"]*"|#\d+|!\d+|%[-\w$.]+')


class Callees:
    def __init__(self, source: Function, target: Function) -> None:
        self._source, self._target = source, target

    @cached_property
    def any_unchanged(self) -> bool:
        module = self._source.module
        called = (module.functions.get(each.callee or "") for each in self._source.instructions())
        return any(callee and callee.is_definition and not self.is_changed(callee) for callee in called)

    def is_changed(self, callee: Function) -> bool:
        """A call of the function under comparison is not: by induction, the target's refines the source's."""
        before, after = self._source.module, self._target.module
        if before is after:
            return False
        itself = {self._source.name} & {self._target.name}
        names = (
            reachable([callee.name], lambda name: () if name in itself else symbols_in(_text(before, name))) - itself
        )
        return any(meaning(before, name) != meaning(after, name) for name in names)


def _text(module: Module, name: str) -> str:
    owner = module.functions.get(name) or module.variables.get(name)
    return _DEBUG.sub("", owner.text or str(id(owner))) if owner else ""


def meaning(module: Module, name: str) -> str:
    """The text of a definition, with all that it refers to by number, and its named types, written out."""
    seen: dict[str, int] = {}

    def expand(match: re.Match[str]) -> str:
        word = match[0]
        tables = (module.attribute_groups, module.type_definitions, module.metadata.definitions)
        body = next((table[word] for table in tables if word in table), None)
        if body is None or word in seen:
            return word if body is None else f"<{seen[word]}>"
        seen[word] = len(seen)
        return f"<{_REFERENCE.sub(expand, body)}>"

    return _REFERENCE.sub(expand, _text(module, name))
