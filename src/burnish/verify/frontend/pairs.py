"""Reads a source and a target, and states all that must be proved of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from burnish.inputs import Form, Unit, read_text
from burnish.ir.cfg import CFG
from burnish.ir.fingerprint import renamed
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.parser import parse_module
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.c.lowering import Lowered
from burnish.verify.frontend.c.statics import unwritten_statics, with_constants
from burnish.verify.frontend.files import Files, partners_in_one_file
from burnish.verify.frontend.interface import Interface, SymbolVerdict, compare_interfaces
from burnish.verify.frontend.renaming import guess_names
from burnish.verify.verdict import Judgement


@dataclass(frozen=True)
class Pair:
    """Two functions, as text so that they can be sent to a worker."""

    path: Path
    source_text: str
    target_text: str | None
    source_name: str
    target_name: str
    target_path: Path | None = None
    #: The source's and the target's. The target is not proved if it has more, whatever its IR does.
    hazards: tuple[Counter[Hazard], Counter[Hazard]] = (Counter(), Counter())

    def reversed(self) -> "Pair":
        pair = replace(self, source_name=self.target_name, target_name=self.source_name, hazards=self.hazards[::-1])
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
        self.c = Lowered(unit, is_c_pair) if unit.path.suffix == ".c" else None
        self._first_names: dict[str, str] = {}
        self.set_text(self.c.text if self.c else read_text(unit, Form()))

    def set_text(self, text: str) -> None:
        self.text, self.interface = text, Interface(parse_module(text))

    def rename(self, names: dict[str, str]) -> None:
        """This keeps the module's meaning, however the names were chosen."""
        before = self.interface
        self.set_text(renamed(self.text, names))
        assert before.roots.keys().isdisjoint(names) and before.defined.keys() >= names.keys()
        assert len(self.interface.globals) == len(before.globals)
        self._first_names = {new: old for old, new in names.items()}

    @cached_property
    def hazards(self) -> dict[str, Counter[Hazard]]:
        """For each function, its own and those of all that it leads to."""
        variables, first = self.interface.module.variables.values(), self._first_names
        constants = {first.get(each.name, each.name) for each in variables if each.definition.kind == "constant"}
        in_c = self.c.hazards(constants) if self.c else {}
        total: dict[str, Counter[Hazard]] = defaultdict(Counter)
        for function in self.interface.module.definitions():
            own = Counter(set(self._self_calls(function))) + in_c.get(
                first.get(function.name, function.name), Counter()
            )
            for user in reachable([function.name], self.interface.users.__getitem__) if own else ():
                total[user].update(own)
        return total

    def _self_calls(self, function: Function) -> Iterator[Hazard]:
        """Compilers implement intrinsics, loops and other library functions by calls of the C library."""
        if function.is_local or function.name not in LIBRARY_FUNCTIONS:
            return
        for name in reachable([function.name], self.interface.uses.__getitem__):
            is_intrinsic = name.startswith("llvm.") and not name.startswith(("llvm.assume", "llvm.lifetime."))
            body = self.interface.defined.get(name)
            parts = (
                [f"the call of {name}"] if is_intrinsic or name in LIBRARY_FUNCTIONS.keys() - {function.name} else []
            )
            parts += ["a loop"] if isinstance(body, Function) and CFG.of(body).retreating_edges else []
            for reason in (f"a compiler may turn {part} into a call of {function.name} itself" for part in parts):
                yield Hazard(reason, reason)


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

    def pair(name: str, new_name: str) -> Pair:
        hazards = old.hazards[name], new.hazards[new_name]
        texts = old.text, new.text if target else None
        return Pair(source.path, *texts, name, new_name, target.path if target else None, hazards)

    defined = [function.name for function in old.interface.module.definitions()]
    if target is None:
        partners, notes = partners_in_one_file(files, defined)
        return Obligations({name: pair(name, other) for name, other in partners.items()}, notes=notes)
    new.rename(guess_names(old.interface, new.interface, is_c))
    before, after = old.interface, new.interface
    symbols = compare_interfaces(before, after, old.c.syntax.declared if old.c else ())
    for name, back in compare_interfaces(after, before).items() if both_ways else ():
        if not back.is_proved and (name not in symbols or symbols[name].is_proved):
            symbols[name] = SymbolVerdict(exchanged(back.judgement))
    shared = {function.name for function in after.module.definitions()}
    visible = {*before.roots, *after.roots, *before.address_taken, *after.address_taken}
    callers = {name: before.users[name] for name in defined if is_c and name in before.defined and name not in visible}
    return Obligations({name: pair(name, name) for name in defined if name in shared}, symbols, callers)


def exchanged(judgement: Judgement) -> Judgement:
    return replace(judgement, reason=f"with source and target exchanged, {judgement.reason}")
