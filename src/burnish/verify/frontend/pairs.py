"""Reads a source and a target, and states all that must be proved of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.inputs import Form, Unit, read_text
from burnish.ir.cfg import CFG
from burnish.ir.fingerprint import renamed
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.parser import parse_module
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.hazards import Hazard, Hazards
from burnish.verify.frontend.c.lowering import Lowered
from burnish.verify.frontend.c.statics import unwritten_statics, with_constants
from burnish.verify.frontend.files import Files
from burnish.verify.frontend.interface import Interface, SymbolVerdict, compare_interfaces
from burnish.verify.frontend.renaming import guess_names
from burnish.verify.verdict import Verdict


@dataclass(frozen=True)
class Pair:
    """Two functions, as text so that they can be sent to a worker."""

    path: Path
    source_text: str
    target_text: str | None
    source_name: str
    target_name: str
    target_path: Path | None = None
    #: Why the target is not proved, whatever its IR does.
    objection: str | None = None

    def reversed(self) -> "Pair":
        pair = replace(self, source_name=self.target_name, target_name=self.source_name)
        return replace(pair, source_text=self.target_text, target_text=self.source_text) if self.target_text else pair


@dataclass(frozen=True)
class Obligations:
    """Of one file or two."""

    pairs: dict[str, Pair]
    #: What has been decided of variables, and of functions apart from their bodies.
    symbols: dict[str, SymbolVerdict] = field(default_factory=dict)
    #: For each static function of C that is only ever called, the functions that call it.
    callers: dict[str, set[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Side:
    """One file as IR. C gets its further undefined behaviour only if it is compared with C."""

    def __init__(self, unit: Unit, is_c_pair: bool) -> None:
        self.lowered = Lowered(unit, is_c_pair) if unit.path.suffix == ".c" else None
        self._names_in_c: dict[str, str] = {}
        self.set_text(self.lowered.text if self.lowered else read_text(unit, Form()))
        self.hazards_of = cache(self._hazards)

    def set_text(self, text: str) -> None:
        self.text, self.interface = text, Interface(parse_module(text))

    def rename(self, names: dict[str, str]) -> None:
        before = self.interface
        assert all(before.globals[name].is_local and name not in before.roots for name in names)
        self.set_text(renamed(self.text, names))
        assert len(self.interface.globals) == len(before.globals)
        self._names_in_c = {new: old for old, new in names.items()}

    @cached_property
    def _syntax_hazards(self) -> Hazards | None:
        variables = self.interface.module.variables.items()
        constants = {name for name, each in variables if each.definition.kind == "constant"}
        return (
            Hazards(self.lowered.syntax, {self._names_in_c.get(name, name) for name in constants})
            if self.lowered
            else None
        )

    def _hazards(self, name: str) -> Counter[Hazard]:
        function = self.interface.module.functions.get(name)
        if not (function and function.is_definition):
            return Counter()
        hazards = Counter(set(self._self_calls(function)))
        if self.lowered and self._syntax_hazards:
            name = self._names_in_c.get(name, name)
            hazards += self._syntax_hazards.of(self.lowered.c_names.get(name, name)) + self.lowered.hazards[name]
        return hazards

    def reached(self, name: str) -> set[str]:
        return reachable([name], self.interface.uses.__getitem__)

    def _self_calls(self, function: Function) -> Iterator[Hazard]:
        """Compilers implement intrinsics, loops and other library functions by calls of the C library."""
        if function.is_local or function.name not in LIBRARY_FUNCTIONS:
            return
        for name in self.reached(function.name) - {function.name}:
            is_builtin = name.startswith("llvm.") and not name.startswith(("llvm.assume", "llvm.lifetime."))
            if is_builtin or name in LIBRARY_FUNCTIONS:
                yield Hazard(
                    f"{function.name} {name}",
                    f"a compiler may turn its call of {name} into one of {function.name} itself",
                )
        functions = (self.interface.defined.get(name) for name in self.reached(function.name))
        if any(isinstance(each, Function) and CFG.of(each).retreating_edges for each in functions):
            yield Hazard(f"{function.name} loop", f"a compiler may turn its loop into a call of {function.name} itself")


def _objection(old: _Side, new: _Side, old_name: str, new_name: str) -> str | None:
    """A hazard of the target, or of what it leads to, that the source lacks."""
    added = Counter[str]()
    reasons = {}
    for side, name, sign in ((old, old_name, -1), (new, new_name, 1)):
        for function in sorted(side.reached(name)):
            for (key, reason), count in side.hazards_of(function).items():
                added[key] += sign * count
                reasons[key] = reason
    return min((reasons[key] for key in +added), default=None)


def read_obligations(files: Files, both_ways: bool = False) -> Obligations:
    source, target = files.source, files.target
    is_c = all(unit.path.suffix == ".c" for unit in (source, target) if unit)
    old = new = _Side(source, is_c)
    if target:
        # A rewrite is meant to replace its original, so its `__FILE__` is the original's.
        mapping = f"-fmacro-prefix-map={target.operand}={source.operand}"
        new = _Side(replace(target, cflags=[*target.cflags, mapping]), is_c)
    if is_c:
        constants = unwritten_statics(old.interface, new.interface)
        for side in {old, new}:
            side.set_text(with_constants(side.text, constants))

    def pair(old_name: str, new_name: str) -> Pair:
        objection = _objection(old, new, old_name, new_name)
        if both_ways and not objection and (reverse := _objection(new, old, new_name, old_name)):
            objection = f"with source and target exchanged, {reverse}"
        texts = old.text, new.text if target else None
        return Pair(source.path, *texts, old_name, new_name, target.path if target else None, objection)

    defined = [function.name for function in old.interface.module.definitions()]
    if target is None:
        partners = {name: _partner(name) for name in defined if name.startswith(("src", "tgt"))}
        pairs = {name: pair(name, other) for name, other in partners.items() if name < other and other in partners}
        if not pairs and not files.is_optional:
            raise InputError(
                "nothing to compare: the file does not define both src and tgt", Position(str(source.path))
            )
        alone = [
            f"{source.path}: note: {name} has no {other}" for name, other in partners.items() if other not in partners
        ]
        return Obligations(pairs, notes=alone if pairs else [])
    new.rename(guess_names(old.interface, new.interface))
    before, after = old.interface, new.interface
    symbols = compare_interfaces(before, after, old.lowered.syntax.declared if old.lowered else ())
    for name, reverse in compare_interfaces(after, before).items() if both_ways else ():
        if reverse.judgement.verdict is not Verdict.PROVED and (
            name not in symbols or symbols[name].judgement.verdict is Verdict.PROVED
        ):
            reason = f"with source and target exchanged, {reverse.judgement.reason}"
            symbols[name] = SymbolVerdict(replace(reverse.judgement, reason=reason))
    shared = {function.name for function in after.module.definitions()}
    visible = {*before.roots, *after.roots, *before.address_taken, *after.address_taken}
    callers = {name: before.users[name] for name in defined if is_c and name in before.defined and name not in visible}
    return Obligations({name: pair(name, name) for name in defined if name in shared}, symbols, callers)


def _partner(name: str) -> str:
    return ("tgt" if name.startswith("src") else "src") + name[len("src") :]
