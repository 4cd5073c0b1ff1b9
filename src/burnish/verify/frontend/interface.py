"""Compares what other files can see of two modules, but for the bodies of functions.

That is each exported symbol with its linkage and placement, the data that it points to, and what the linker or loader
reaches without a name: sections, constructors, `used` objects and assembly.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from burnish.ir.fingerprint import SYMBOL, definition_text, expanded, symbols_in
from burnish.ir.graph import invert, reachable
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.types import VectorType
from burnish.ir.values import Aggregate, Bytes, Constant, ConstFloat, ConstInt, Poison, Undef, Zero
from burnish.semantics.system_library import is_in_c_library
from burnish.verify.verdict import Counterexample, Judgement, Verdict

Global = Function | Variable

_RUN = {"llvm.global_ctors": "before main", "llvm.global_dtors": "at exit"}
_USED = ("llvm.used", "llvm.compiler.used")
#: A module that holds the only use of such a definition may drop it.
_DISCARDABLE = frozenset(["linkonce", "linkonce_odr", "available_externally"])
#: LLVM infers these, and no correct program can tell.
_INFERRED = frozenset(["unnamed_addr", "local_unnamed_addr", "dso_local", "dso_preemptable", "external"])
_STRING_CONSTANT = re.compile(r'\bc"[^"]*"')
_SECTION = re.compile(r'\bsection "[^"]*"|"[\w-]*section(?:-name)?"="[^"]*"')
_PLACEMENT = re.compile(
    rf'{_SECTION.pattern}|\b(?:partition|code_model) "[^"]*"|\bcomdat(?:\([^)]*\))?|!associated <[^>]*>'
)
#: In LLVM's printed form, only a callee and the function being defined are followed by a parenthesis.
_CALLEE = re.compile(r'("[^"]*")|@(?:"[^"]*"|[-\w$.]+)\(')
_ASSEMBLY = re.compile(r'\basm (?:\w+ )*"([^"]*)"')
_DIRECTIVE = re.compile(r"(^|[ ;:]|\\0[9A])\.[a-z]")
_GONE = "it is gone, and other files may use it"
_MODULE_LEVEL = {"module asm": "the file's own assembly", "target ": "the target or its data layout"}


@dataclass(frozen=True)
class SymbolVerdict:
    """The verdict on a symbol. A proof holds only if the static functions in `needs` are proved too."""

    judgement: Judgement
    needs: frozenset[str] = frozenset()

    @property
    def is_proved(self) -> bool:
        return self.judgement.verdict is Verdict.PROVED


class Interface:
    """Of one module."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.globals: dict[str, Global] = {**module.functions, **module.variables}
        self.defined = {name: each for name, each in self.globals.items() if _is_definition(each)}

    @cached_property
    def uses(self) -> dict[str, set[str]]:
        """The symbols that each definition mentions."""
        return {name: set(symbols_in(each.text or "")) for name, each in self.globals.items()}

    def reached_from(self, name: str) -> set[str]:
        """All that a definition leads to. It is among those only if it is recursive."""
        mentioned = Counter(symbols_in(self.globals[name].text or "")) - Counter([name])
        return reachable(mentioned, self.uses.__getitem__)

    @cached_property
    def users(self) -> dict[str, set[str]]:
        return {name: set(users) for name, users in invert(list(self.globals), self.uses.__getitem__).items()}

    @cached_property
    def address_taken(self) -> set[str]:
        """The symbols that are mentioned in any way but as the callee of a call."""
        texts = (each.text or "" for each in self.globals.values())
        return {name for text in texts for name in symbols_in(_CALLEE.sub(r"\1", text))}

    @cached_property
    def sections(self) -> dict[str, list[str]]:
        """What lies in each named section. The order of variables is that of the table which the linker makes."""
        sections = defaultdict(list)
        for name, each in self.defined.items():
            for section in _SECTION.findall(_tail(each)):
                sections[section].append(name)
        # This one never reaches the object file.
        sections.pop('section "llvm.metadata"', None)
        return sections

    @cached_property
    def assembly(self) -> set[str]:
        texts = [*self.module.preamble, *(each.text or "" for each in self.module.definitions())]
        return {template for text in texts if "asm " in text for template in _ASSEMBLY.findall(text)}

    @cached_property
    def roots(self) -> dict[str, Global]:
        """The definitions that something other than the module's own IR can reach."""
        words = re.findall(r"[\w.]+", re.sub(r"\\\w\w", " ", " ".join(self.assembly)))
        lists = [self.module.variables[name].text for name in _USED if name in self.module.variables]
        names = {*words, *symbols_in(" ".join(lists)), *(name for each in self.sections.values() for name in each)}
        # Some targets put an underscore before each name.
        names |= {word.removeprefix("_") for word in words}
        named = ((name, each) for name, each in self.defined.items() if not name.startswith("llvm."))
        return {name: each for name, each in named if not each.is_local or name.lstrip("\1") in names}


def compare_interfaces(
    old: Interface, new: Interface, declared: Collection[str] = (), inline: Collection[str] = ()
) -> dict[str, SymbolVerdict]:
    """A verdict for each variable, and for each function that needs more than a proof of its body.

    `declared` are the names that the source's headers say are defined somewhere. Of those in `inline`, the
    target's body is known to be like that definition.
    """
    verdicts = {}
    for name in old.roots | new.roots:
        if name not in old.defined:
            verdicts[name] = _added(name, old, new, declared)
        elif name not in new.defined:
            is_discarded = _keywords(old.defined[name]) & _DISCARDABLE and name not in new.globals
            verdicts[name] = _proved("it is discardable and unused") if is_discarded else _unknown(_GONE)
        elif change := _changed_header(name, name, old, new):
            verdicts[name] = _unknown(change)
        elif isinstance(old.defined[name], Variable):
            verdicts[name] = _compare_data(name, old, new)
    for name in (name for name, each in new.globals.items() if "available_externally" in _keywords(each)):
        is_known = name in inline or (name in old.globals and "available_externally" in _keywords(old.globals[name]))
        if not is_known:
            verdicts[name] = _unknown("it is only `inline`, and no other file is known to define it alike")
    return verdicts | {name: _unknown(change) for name, change in _changed_elsewhere(old, new)}


def lost_exports(old: Interface, new: Interface) -> Iterator[tuple[str, str]]:
    """The exports that are gone or are linked otherwise, and the exported variables that start with another value."""
    for name, before in old.defined.items():
        after = new.defined.get(name)
        if before.is_local or name.startswith("llvm.") or (after and after.text == before.text):
            continue
        if after is None or after.is_local:
            yield from () if _keywords(before) & _DISCARDABLE else [(name, _GONE)]
        elif change := _changed_header(name, name, old, new):
            yield name, change
        values = {each.definition.initializer for each in (before, after) if isinstance(each, Variable)}
        if len(values) > 1:
            yield name, "its initial value has changed"


def changed_constants(old: Interface, new: Interface) -> Iterator[tuple[str, SymbolVerdict]]:
    """Local constants that keep their name and not their value. IR is often cut from a module with more readers."""
    for name in sorted(old.defined.keys() & new.defined.keys() - old.roots.keys()):
        before, after = old.defined[name], new.defined[name]
        if isinstance(before, Variable) and isinstance(after, Variable) and not is_literal(before):
            is_constant = before.definition.kind == after.definition.kind == "constant"
            if is_constant and _changed_contents(before, after, set()):
                yield name, _unknown("it is constant, and its value has changed")


def _changed_elsewhere(old: Interface, new: Interface) -> Iterator[tuple[str, str]]:
    """What belongs to no one definition. It goes by the name of a symbol that it concerns, or by one in brackets."""
    for name in sorted((old.globals.keys() - old.defined.keys()) & (new.globals.keys() - new.defined.keys())):
        changed = _keywords(old.globals[name]) ^ _keywords(new.globals[name])
        if words := changed & {"extern_weak", "hidden", "protected"}:
            yield name, f"its declaration is {min(words).removeprefix('extern_')} on one side only"
    for name, when in _RUN.items():
        before, after = (definition_text(side.module, name) for side in (old, new))
        moved = sorted(set(symbols_in(before)) ^ set(symbols_in(after))) or symbols_in(before)
        yield from ((each, f"it runs {when}, and what runs then has changed") for each in moved if before != after)
    for start, what in _MODULE_LEVEL.items():
        if len({tuple(line for line in side.module.preamble if line.startswith(start)) for side in (old, new)}) > 1:
            yield f"<{start.strip()}>", f"{what} has changed"
    # A directive acts even in a function that is never called.
    if any(map(_DIRECTIVE.search, new.assembly - old.assembly)):
        yield "<module asm>", "the target has new assembly with directives"
    if (features := _features(old)) and not _features(new) <= features:
        yield "<target>", "some of the target is compiled for other processor features"


def _features(side: Interface) -> set[str]:
    return {each.attributes.get('"target-features"', "") for each in side.module.definitions()} - {""}


def _added(name: str, old: Interface, new: Interface, declared: Collection[str]) -> SymbolVerdict:
    added = new.defined[name]
    is_resolved_on_loading = isinstance(added, Variable) and added.definition.kind == "ifunc"
    if added.is_local or _SECTION.search(_tail(added)) or is_resolved_on_loading:
        return _unknown("it is new, and the linker or assembly can reach it")
    if is_reserved(name):
        return _unknown("it is new, and may replace the C library's")
    if name in old.globals or name in declared:
        return _unknown("it is new, and replaces the definition that the source takes from another file")
    return _proved("it is new, and neither the source nor the C library has the name")


def is_reserved(name: str) -> bool:
    """Whether the C library, as the standard or this machine has it, may define or call the name."""
    return name == "main" or not name[:1].isalpha() or is_in_c_library(name)


def _changed_header(name: str, new_name: str, old: Interface, new: Interface) -> str | None:
    before, after = old.globals[name], new.globals[new_name]
    if isinstance(before, Function) != isinstance(after, Function) or _is_definition(before) != _is_definition(after):
        return f"@{name} is another kind of symbol"
    if after.is_local and not before.is_local:
        return f"@{name} has become static, and other files may use it"
    if before.is_local and not after.is_local:
        is_harmless = isinstance(before, Function) and name not in old.roots and not is_reserved(name)
        return None if is_harmless and not _SECTION.search(_tail(after)) else f"@{name} is no longer static"
    properties = [_keywords(each) - _INFERRED | set(_PLACEMENT.findall(_tail(each))) for each in (before, after)]
    if changed := (properties[0] ^ properties[1]) - {"internal", "private"}:
        return f"@{name} has `{min(changed)}` on one side only"
    if (name in old.roots) != (new_name in new.roots):
        return f"@{name} is `used`, or named in assembly, on one side only"
    sections = _SECTION.findall(_tail(before)) if isinstance(before, Variable) else []
    if any(old.sections[section] != new.sections[section] for section in sections):
        return f"what lies beside @{name} in its section has changed"
    if _alignment(after) < _alignment(before) or (sections and _alignment(after) != _alignment(before)):
        return f"the alignment of @{name} was {_alignment(before)} and is {_alignment(after)}"
    return None


def _compare_data(root: str, old: Interface, new: Interface) -> SymbolVerdict:
    """Walks all that a variable points to. What is exported has a verdict of its own, so its name is enough."""
    pairs, needs = [(root, root)], set()
    seen = set(pairs)
    for name, new_name in pairs:
        before, after = old.globals[name], new.globals[new_name]
        if name != new_name and not (is_literal(before) and is_literal(after)):
            return _unknown(f"it leads to @{name} in the source and to @{new_name} in the target")
        if name != root and not before.is_local and not after.is_local:
            continue
        if change := _changed_header(name, new_name, old, new):
            return _unknown(change)
        if isinstance(before, Variable) and isinstance(after, Variable):
            pointees: set[tuple[str, str]] = set()
            if difference := _changed_contents(before, after, pointees):
                return difference
            pairs += sorted(pointees - seen)
            seen |= pointees
        else:
            needs.add(name)
    return _proved("it has the same value, as has all that it points to", needs)


def _changed_contents(before: Variable, after: Variable, pointees: set[tuple[str, str]]) -> SymbolVerdict | None:
    """Adds to `pointees` the symbols that the two have in the same places."""
    name, old, new = f"@{before.name}", before.definition.initializer, after.definition.initializer
    assert old is not None and new is not None
    if before.definition.kind != after.definition.kind:
        return _unknown(f"{name} was `{before.definition.kind}` and is `{after.definition.kind}`")
    if (size := before.module.layout.size(old.type)) != (new_size := after.module.layout.size(new.type)):
        return _unknown(f"{name} had {size} bytes and has {new_size}")
    source, target = dict(_parts(before.module, old, 0)), dict(_parts(after.module, new, 0))
    for offset in sorted(source.keys() | target.keys()):
        first, second = source.get(offset, 0), target.get(offset, 0)
        if isinstance(first, tuple) and isinstance(second, tuple) and first[0] == second[0]:
            pointees.update(zip(first[1], second[1], strict=True))
        elif isinstance(first, int) and isinstance(second, int) and first != second:
            shown = Counterexample({}, (), f"holds {first}", f"holds {second}", f"byte {offset} of {name}")
            return SymbolVerdict(Judgement(Verdict.REFUTED, "the initial values differ", shown))
        elif first != second and first != "poison" and (first != "undef" or second == "poison"):
            return _unknown(f"the initial value of {name} has changed at byte {offset}")
    return None


def _parts(module: Module, value: Constant, at: int) -> Iterator[tuple[int, int | str | tuple[str, list[str]]]]:
    """By offset: each byte that is not zero, and each other constant as its text apart from the symbols in it."""
    layout = module.layout
    if isinstance(value, ConstInt | ConstFloat) and layout.bits(value.type) % 8 == 0:
        bits = value.value if isinstance(value, ConstInt) else value.bits
        yield from enumerate(bits.to_bytes(layout.store_size(value.type), "big" if layout.big_endian else "little"), at)
    elif isinstance(value, Bytes):
        yield from enumerate(value.data, at)
    elif isinstance(value, Undef | Poison):
        yield from ((at + offset, str(value)) for offset in range(layout.store_size(value.type)))
    elif isinstance(value, Aggregate) and not isinstance(value.type, VectorType):
        for index, member in enumerate(value.members):
            yield from _parts(module, member, at + layout.member_offset(value.type, index))
    elif not isinstance(value, Zero):
        text = expanded(module, repr(value))
        yield at, (SYMBOL.sub("@", text) if "blockaddress" not in text else text, symbols_in(text))


def _is_definition(symbol: Global) -> bool:
    is_defined = symbol.is_definition if isinstance(symbol, Function) else not symbol.definition.is_declaration
    return is_defined and "available_externally" not in _keywords(symbol)


def is_literal(symbol: Global) -> bool:
    """Whether it is a constant whose address means nothing, and so is known by its contents."""
    is_constant = isinstance(symbol, Variable) and symbol.definition.kind == "constant"
    return is_constant and symbol.is_local and "unnamed_addr" in _keywords(symbol)


def _keywords(symbol: Global) -> set[str]:
    return set(symbol.keywords if isinstance(symbol, Function) else symbol.definition.keywords)


def _tail(symbol: Global) -> str:
    """Text that holds the symbol's section and the like."""
    if isinstance(symbol, Function):
        return f"{symbol.suffix} {symbol.attributes}"
    return expanded(symbol.module, re.sub(r", !dbg !\d+", "", _STRING_CONSTANT.sub("", symbol.text)))


def _alignment(symbol: Global) -> int:
    if isinstance(symbol, Function):
        return int(match[1]) if (match := re.search(r"\balign (\d+)", symbol.suffix)) else 1
    if symbol.definition.kind in ("alias", "ifunc"):
        return 1
    return symbol.definition.align or symbol.module.layout.alignment(symbol.definition.value_type)


def _proved(reason: str, needs: Collection[str] = ()) -> SymbolVerdict:
    return SymbolVerdict(Judgement(Verdict.PROVED, reason), frozenset(needs))


def _unknown(reason: str) -> SymbolVerdict:
    return SymbolVerdict(Judgement(Verdict.UNKNOWN, reason))
