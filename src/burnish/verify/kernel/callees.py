"""Which defined callees are the same on both sides, and so may be taken for external code."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache, partial

from burnish.errors import Unsupported
from burnish.ir.fingerprint import definition_text, expanded, fingerprint, loop_properties, symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.values import Aggregate, ConstExpr, Symbol

_ALIGNMENT = re.compile(r"\balign \d+")


@lru_cache(maxsize=1)
class _Comparison:
    """Of two modules, by name. All pairs of their functions share it, since each may reach most of the program."""

    def __init__(self, before: Module, after: Module) -> None:
        self.symbols_of = cache(lambda module, name: symbols_in(definition_text(module, name)))
        self.symbols = partial(self.symbols_of, before)
        self.differs = cache(lambda name: fingerprint(before, name) != fingerprint(after, name))
        self.loops_differ = cache(lambda name: loop_properties(before, name) != loop_properties(after, name))
        shared = before.functions.keys() & after.functions.keys()
        self.redeclared = {
            name for name in shared if _is_declared_otherwise(before.functions[name], after.functions[name])
        }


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

    def is_changed(self, callee: Function) -> bool:
        """A call of the function under comparison is not: by induction, the target's refines the source's."""
        if self._source.module is self._target.module:
            return False
        return any(self._differs(name) or self._loops_differ(name) for name in self._reached([callee.name]))

    def is_recursive(self) -> bool:
        """If so, the proof is its own induction hypothesis, and must hold for whatever the function passes itself."""
        source = self._source
        used = _addresses_taken(source) | {item.callee for item in source.instructions() if item.callee}
        return source.name == self._target.name and source.name in reachable(used, self._symbols)

    def is_all_unchanged(self) -> bool:
        """Whether the function under comparison, and all that it leads to, is the same on both sides."""
        before, after, name = self._source.module, self._target.module, self._source.name
        # An edited copy has its original's name, but the module knows only one of them.
        if before.functions.get(name) is not self._source or after.functions.get(name) is not self._target:
            return False
        if _machine(before) != _machine(after) or self._differs(name):
            return False
        return not self._loops_differ(name) and self.are_same(self._symbols(name))

    def are_same(self, names: Iterable[str]) -> bool:
        """Whether these symbols, and all that they lead to, are the same on both sides."""
        is_alike = _machine(self._source.module) == _machine(self._target.module)
        return is_alike and not any(self._differs(each) or self._loops_differ(each) for each in self._reached(names))

    def differing(self) -> set[str]:
        """The symbols that either side leads to, itself included, that the two do not define or declare alike."""
        before, after = self._source.module, self._target.module
        symbols_of = self._comparison.symbols_of
        reached = reachable([self._source.name], lambda name: [*symbols_of(before, name), *symbols_of(after, name)])
        return {name for name in reached if self._differs(name) or self._loops_differ(name)}

    def edited_bodies(self) -> frozenset[str]:
        """Those of them that are functions of which only the body has changed."""
        before, after = self._source.module.functions, self._target.module.functions
        return frozenset(name for name in self.differing() if _look_alike(before.get(name), after.get(name)))

    def assumed(self) -> frozenset[str]:
        """The changed functions that are not inlined, and so need proofs of their own."""
        before, after = self._source.module, self._target.module
        if before is after:
            return frozenset()
        if _machine(before)[0] != _machine(after)[0]:
            raise Unsupported("the file's own assembly, which has changed")
        if _errno_tags(after) not in ("", _errno_tags(before)):
            raise Unsupported("!llvm.errno.tbaa, which has changed")
        if self._comparison.redeclared and (names := self._comparison.redeclared & self.differing()):
            raise Unsupported(f"@{min(names)}, which is declared otherwise")
        hidden: set[str] = set()
        for module in (before, after):
            hidden |= {each.name for each in module.definitions() if each.is_interposable}
            hidden |= {name for name, each in module.variables.items() if _may_be_alias(each)}
        for name in sorted(hidden & self._reached(self._symbols(self._source.name))) if hidden else ():
            if any(map(self._differs, self._reached([name]))):
                raise Unsupported(f"@{name}, which has changed and is weak or an alias")
        return self._refined.union(self._changed_behind_pointers())

    def _changed_behind_pointers(self) -> list[str]:
        """The changed functions that may be called through a pointer, which is a call of external code."""
        before, after = self._source.module, self._target.module
        shared = before.functions.keys() & after.functions.keys()
        defined = {each.name for module in (before, after) for each in module.definitions()} & shared
        is_suspect = cache(lambda name: name in defined and self.is_changed(before.functions[name]))
        taken: set[str] = set()
        for module, function in ((before, self._source), (after, self._target)):
            taken |= _addresses_taken(function)
            for name in reachable([function.name], partial(self._comparison.symbols_of, module)):
                owner, used = module.functions.get(name), set(self._comparison.symbols_of(module, name))
                # Only a body that names one need be read.
                if any(map(is_suspect, used)) or (owner and owner.text is None):
                    taken |= _addresses_taken(owner) if owner else used
        return sorted(filter(is_suspect, taken))

    def _reached(self, names: Iterable[str]) -> set[str]:
        settled = self._refined | ({self._source.name} & {self._target.name})
        return reachable(names, lambda name: () if name in settled else self._symbols(name)) - settled


def _is_declared_otherwise(old: Function, new: Function) -> bool:
    """Whether the two disagree on how it is linked or aligned, or the target names other callbacks."""
    callbacks = [expanded(each.module, each.metadata.get("callback", "")) for each in (old, new)]
    if callbacks[1] not in ("", callbacks[0]):
        return True
    if old.is_definition or new.is_definition:
        return "extern_weak" in old.keywords + new.keywords
    return (old.keywords, _ALIGNMENT.findall(old.suffix)) != (new.keywords, _ALIGNMENT.findall(new.suffix))


def _errno_tags(module: Module) -> str:
    return expanded(module, module.metadata.definitions.get("!llvm.errno.tbaa", ""))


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
    return outside(old) == outside(new) and not old.is_interposable


def _addresses_taken(function: Function) -> set[str]:
    """The symbols that it uses in any way but to call them as they are defined."""
    taken = set(symbols_in(function.suffix))
    for item in function.instructions() if function.is_definition else ():
        callee = function.module.functions.get(item.callee or "")
        site = item.site
        is_direct = callee and site and (site.signature, site.convention) == (callee.signature, callee.convention)
        for operand in item.operands[1:] if is_direct else item.operands:
            if isinstance(operand, Symbol | Aggregate | ConstExpr):
                taken.update(symbols_in(str(operand)))
    return taken


def is_only_called_directly(function: Function) -> bool:
    module = function.module
    taken = [
        *map(_addresses_taken, module.definitions()),
        *(symbols_in(each.text) for each in module.variables.values()),
    ]
    return function.is_local and not any(function.name in names for names in taken)


def _may_be_alias(variable: Variable) -> bool:
    return ("alias " in variable.text or "ifunc " in variable.text) and variable.definition.kind in ("alias", "ifunc")


def _machine(module: Module) -> list[list[str]]:
    """Its own assembly, which may define any symbol that it declares; its target and layout; and `errno`'s types."""
    lines = ([line for line in module.preamble if line.startswith(start)] for start in ("module asm ", "target "))
    return [*lines, [_errno_tags(module)]]
