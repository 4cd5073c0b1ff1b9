"""Tells which defined callees are the same on both sides, and so may be taken for outside code."""

import re
from functools import cache, cached_property, lru_cache, partial

from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.values import Aggregate, ConstExpr, Symbol
from burnish.verify.encoding.symbols import symbols_in

#: A string is matched too, and kept, so that nothing in it is taken for a comment.
_DEBUG = re.compile(r'("[^"\n]*")|,? !dbg !\d+|^ +#dbg_.*\n|, !llvm\.loop !\d+| +;.*', re.MULTILINE)
_ALIAS = re.compile(r'[^"]*\b(alias|ifunc) ')
_REPLACEABLE = frozenset(["weak", "linkonce"])
_REFERENCE = re.compile(r'%?"[^"]*"|#\d+|!\d+|%[-\w$.]+')


@lru_cache(maxsize=1)
class _Comparison:
    """Of two modules, by name. All pairs of their functions share it, since each may reach most of the program."""

    def __init__(self, before: Module, after: Module) -> None:
        self.symbols_of = cache(lambda module, name: symbols_in(_text(module, name)))
        self.symbols = partial(self.symbols_of, before)
        self.differs = cache(lambda name: meaning(before, name) != meaning(after, name))
        self.loops_differ = cache(lambda name: _loop_notes(before, name) != _loop_notes(after, name))


class Callees:
    """The functions named in `refined` have proofs of their own, and so count as the same on both sides."""

    def __init__(self, source: Function, target: Function, refined: frozenset[str] = frozenset()) -> None:
        self._source, self._target, self._refined = source, target, refined
        self._comparison = comparison = _Comparison(source.module, target.module)
        self._symbols, self._differs, self._loops_differ = (
            comparison.symbols,
            comparison.differs,
            comparison.loops_differ,
        )

    @cached_property
    def any_unchanged(self) -> bool:
        module = self._source.module
        called = (module.functions.get(each.callee or "") for each in self._source.instructions())
        return any(callee and callee.is_definition and not self.is_changed(callee) for callee in called)

    def is_changed(self, callee: Function) -> bool:
        """A call of the function under comparison is not: by induction, the target's refines the source's."""
        if self._source.module is self._target.module:
            return False
        return any(self._differs(name) or self._loops_differ(name) for name in self._reached([callee.name]))

    def is_all_unchanged(self) -> bool:
        """Whether the function under comparison, and all that it leads to, is the same on both sides."""
        before, after, name = self._source.module, self._target.module, self._source.name
        # An edited copy has its original's name, but the module knows only one of them.
        if before.functions.get(name) is not self._source or after.functions.get(name) is not self._target:
            return False
        if _machine(before) != _machine(after) or self._differs(name):
            return False
        reached = {name, *self._reached(self._symbols(name))}
        return not any(self._differs(each) or self._loops_differ(each) for each in reached)

    def edited_bodies(self) -> frozenset[str]:
        """The functions that either side leads to, itself included, of which only the body has changed."""
        before, after = self._source.module, self._target.module
        symbols_of = self._comparison.symbols_of
        reached = reachable([self._source.name], lambda name: [*symbols_of(before, name), *symbols_of(after, name)])
        edited = (name for name in reached if self._differs(name) or self._loops_differ(name))
        return frozenset(name for name in edited if _look_alike(before.functions.get(name), after.functions.get(name)))

    def changed_out_of_sight(self) -> str | None:
        """A weak function or an alias that has changed. Neither prover looks into one."""
        before, after = self._source.module, self._target.module
        hidden: set[str] = set()
        for module in (before, after) if before is not after else ():
            hidden |= {each.name for each in module.definitions() if not _REPLACEABLE.isdisjoint(each.keywords)}
            hidden |= {name for name, each in module.variables.items() if _ALIAS.match(each.text)}
        if not hidden:
            return None
        reached = self._reached(self._symbols(self._source.name))
        return next((name for name in sorted(hidden & reached) if any(map(self._differs, self._reached([name])))), None)

    def has_other_assembly(self) -> bool:
        """A module's own assembly may define any function or variable that it declares."""
        before, after = (
            [line for line in side.module.preamble if line.startswith("module asm ")]
            for side in (self._source, self._target)
        )
        return before != after

    def changed_behind_pointers(self) -> list[str]:
        """The changed functions that may be called through a pointer, which to both provers is outside code."""
        before, after = self._source.module, self._target.module
        if before is after:
            return []
        taken: set[str] = set()
        for module, function in ((before, self._source), (after, self._target)):
            taken |= _addresses_taken(function)
            for name in reachable([function.name], partial(self._comparison.symbols_of, module)):
                owner = module.functions.get(name)
                taken |= _addresses_taken(owner) if owner else set(self._comparison.symbols_of(module, name))
        defined = {each.name for module in (before, after) for each in module.definitions()}
        shared = taken & defined & before.functions.keys() & after.functions.keys()
        return sorted(name for name in shared if self.is_changed(before.functions[name]))

    def _reached(self, names: list[str]) -> set[str]:
        settled = self._refined | ({self._source.name} & {self._target.name})
        return reachable(names, lambda name: () if name in settled else self._symbols(name)) - settled


def _look_alike(old: Function | None, new: Function | None) -> bool:
    """Whether both are final definitions, and a caller is told the same of each."""

    def outside(function: Function) -> list[object]:
        attributes = [
            function.attributes,
            function.result_attributes,
            *(each.attributes for each in function.arguments),
        ]
        return [function.signature, function.keywords, function.convention, *attributes]

    if not (old and new and old.is_definition and new.is_definition):
        return False
    return outside(old) == outside(new) and _REPLACEABLE.isdisjoint(old.keywords)


def _addresses_taken(function: Function) -> set[str]:
    """The symbols that it uses in any way but to call them as they are defined."""
    taken: set[str] = set()
    for item in function.instructions() if function.is_definition else ():
        callee = function.module.functions.get(item.callee or "")
        is_direct = callee and item.site and item.site.signature is callee.signature
        for operand in item.operands[1:] if is_direct else item.operands:
            if isinstance(operand, Symbol | Aggregate | ConstExpr):
                taken.update(symbols_in(str(operand)))
    return taken


def involves_static(module: Module, name: str) -> bool:
    """Whether a function is local to its module, or leads to a function or variable that is."""
    names = reachable([name], lambda name: symbols_in(_text(module, name)))
    return any(owner.is_local for each in names if (owner := module.functions.get(each) or module.variables.get(each)))


def _text(module: Module, name: str) -> str:
    owner = module.functions.get(name) or module.variables.get(name)
    return _DEBUG.sub(r"\1", owner.text or str(id(owner))) if owner else ""


def _machine(module: Module) -> list[str]:
    """The target, the data layout and the module's own assembly."""
    return [line for line in module.preamble if line.startswith(("target ", "module asm "))]


def _loop_notes(module: Module, name: str) -> list[tuple[int, str]]:
    """What `meaning` leaves out along with the loops' positions, such as their promises to end, and where."""
    function, metadata = module.functions.get(name), module.metadata
    notes = []
    for index, instruction in enumerate(function.instructions() if function and function.is_definition else ()):
        node = instruction.metadata.get("llvm.loop")
        for item in metadata[node].items if node else ():
            if item != node and "!DILocation(" not in metadata.definitions.get(item, ""):
                notes.append((index, written_out(module, item)))
    return notes


def meaning(module: Module, name: str) -> str:
    """The text of a definition, with all that it refers to by number, and its named types, written out."""
    return written_out(module, _text(module, name))


def written_out(module: Module, text: str) -> str:
    seen: dict[str, int] = {}

    def expand(match: re.Match[str]) -> str:
        word = match[0]
        tables = (module.attribute_groups, module.type_definitions, module.metadata.definitions)
        body = next((table[word] for table in tables if word in table), None)
        if body is None or word in seen:
            return word if body is None else f"<{seen[word]}>"
        seen[word] = len(seen)
        return f"<{_REFERENCE.sub(expand, body)}>"

    return _REFERENCE.sub(expand, text)
