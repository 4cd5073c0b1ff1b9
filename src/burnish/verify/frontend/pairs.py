"""Reads a source and a target, and states all that must be proved of them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import Form, Unit, read_text
from burnish.ir.graph import reachable
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.c.lowering import Reading, VariableTable
from burnish.verify.frontend.c.preconditions import (
    Assumed,
    Precondition,
    inserted,
    leading,
    removed,
    stated,
    with_names_of,
)
from burnish.verify.frontend.c.preprocess import readings_by_compiler
from burnish.verify.frontend.c.statics import name_in_c, unwritten_statics, with_constants
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.changes import Changes
from burnish.verify.frontend.files import Files, partners_in_one_file
from burnish.verify.frontend.footprint import Versions
from burnish.verify.frontend.interface import SymbolVerdict, changed_constants, compare_interfaces
from burnish.verify.frontend.renaming import guess_names
from burnish.verify.frontend.sides import Side
from burnish.verify.frontend.stack import stack_growth
from burnish.verify.verdict import Judgement, Verdict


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
    hazards: tuple[Set[Hazard], Set[Hazard]] = (frozenset(), frozenset())
    #: For two sides in C, whose texts are still to be lowered.
    tables: tuple[VariableTable, VariableTable] | None = None
    #: The functions through which other files can reach it, which is itself unless it is `static`.
    entries: tuple[str, ...] = ()
    #: The preconditions that the source has, by function.
    preconditions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Whether the function has preconditions that are left out, since its calls of itself may break them.
    ignores_preconditions: bool = False
    #: If it begins with some, two functions that differ exactly where those hold.
    probe: "Pair | None" = None

    def reversed(self) -> "Pair":
        pair = replace(self, source_name=self.target_name, target_name=self.source_name, hazards=self.hazards[::-1])
        pair = replace(pair, probe=None)
        if not self.target_text:
            return pair
        tables = self.tables and self.tables[::-1]
        return replace(pair, source_text=self.target_text, target_text=self.source_text, tables=tables)


@dataclass
class Obligations:
    """Of one file or two."""

    old: Side
    new: Side
    paths: tuple[Path, Path | None]
    #: Each function of the source that has a body to be compared, with the target's.
    partners: dict[str, str]
    #: What has been decided of variables, and of functions apart from their bodies.
    symbols: dict[str, SymbolVerdict] = field(default_factory=dict)
    #: For each static variable of C, and each static function that is only ever called, what uses it.
    callers: dict[str, set[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    changes: Changes | None = None
    #: The same files, with the preconditions of only the functions that have these names in C.
    assuming_only: Callable[[frozenset[str]], "Obligations"] | None = None
    #: For each function with preconditions whose verdict must cover the calls that its file makes, what uses it.
    bound_callers: dict[str, set[str]] = field(default_factory=dict)
    #: The `static` variables that are taken for constants, since nothing writes them.
    constants: Set[str] = frozenset()
    _probes: dict[Compiled, dict[str, Pair]] = field(default_factory=dict)

    def with_bound_callers(self) -> "Obligations":
        """In which a verdict that rests on a function's preconditions also needs its callers to keep them."""
        assert self.changes is not None
        bound = filter(self.old.preconditions, self.partners)
        return replace(self, bound_callers={name: self.changes.users(name) for name in bound})

    def constants_in(self, functions: Collection[str]) -> frozenset[str]:
        """Those that these lead to on either side, by their names in C."""
        sides = (side.interface for side in (self.old, self.new) if self.constants)
        reached = (reachable(side.globals.keys() & functions, side.uses.__getitem__) for side in sides)
        return frozenset(name_in_c(name) for names in reached for name in names & self.constants)

    def pair(self, name: str) -> Pair:
        """With no preconditions but its own."""
        sides = (self.old, name), (self.new, self.partners[name])
        below = [(side, side.interface.reached_from(own)) for side, own in sides]
        if not self.assuming_only or not any(side.preconditions(each) for side, reached in below for each in reached):
            return replace(self._pair(name), probe=self._probe(name))
        is_recursive = any(name in reached for _, reached in below)
        kept = (side.origins[own].c_name for side, own in sides if side.preconditions(own) and not is_recursive)
        bare = self.assuming_only(frozenset(kept))
        pair = (bare if name in bare.partners else self)._pair(name)
        is_ignoring = is_recursive and bool(self.old.preconditions(name))
        entries = tuple(each for each in self._entries(name) if each in pair.entries)
        return replace(pair, probe=self._probe(name), ignores_preconditions=is_ignoring, entries=entries)

    def _pair(self, name: str) -> Pair:
        old, new, other = self.old, self.new, self.partners[name]
        hazards = self.changes.hazards(name) if self.changes else (old.hazards_within(name), new.hazards_within(other))
        if old.files and (self.changes is None or self.changes.reach(name)):
            sides = (old, name), (new, other)
            hazards = hazards[0] | stack_growth(*sides[::-1]), hazards[1] | stack_growth(*sides)
        reached = sorted(reachable([name], old.interface.uses.__getitem__))
        return Pair(
            self.paths[0],
            old.text,
            None if new is old else new.text,
            name,
            other,
            self.paths[1],
            hazards,
            (old.table, new.table) if old.table and new.table else None,
            tuple(self._entries(name)),
            {each: conditions for each in reached if (conditions := old.preconditions(each))},
        )

    def _probe(self, name: str) -> Pair | None:
        if not self.old.preconditions(name):
            return None
        file, own_name = self.old.origins[name]
        if file not in self._probes:
            self._probes[file] = _probes(file)
        return self._probes[file].get(own_name)

    def _entries(self, name: str) -> Iterator[str]:
        """The nearest first. Its pair has no preconditions but its own, so a caller that has some is none."""
        found = [name]
        for each in found:
            found += sorted(self.callers.get(each, set()) - set(found))
        usable = (each for each in found if each == name or not self.old.preconditions(each))
        return (each for each in usable if each in self.partners and each not in self.callers)


def _probes(file: Compiled) -> dict[str, Pair]:
    found = {name: each for name in file.c_names.values() if (each := leading(file.syntax, name))}
    if not found:
        return {}
    ends = Precondition("", b"__builtin_abort()"), Precondition("", b"__builtin_exit(0)")
    beginnings = ({name: [*each, end] for name, each in found.items()} for end in ends)
    old, new = (Side([file.keeping(found, inserted(file.syntax, each))]) for each in beginnings)
    assert old.table and new.table
    pair = Pair(file.unit.path, old.text, new.text, "", "", tables=(old.table, new.table))
    conditions = {name: [each.condition for each in found.get(c_name, ())] for name, c_name in file.c_names.items()}
    return {
        name: replace(pair, source_name=name, target_name=name, preconditions={name: own})
        for name, own in conditions.items()
        if own
    }


def read_obligations(files: Files, both_ways: bool = False, assumed: Sequence[Assumed] = ()) -> Obligations:
    source, target = files.source, files.target
    for unit in (source, target) if target else (source,):
        if unit.path.suffix == ".c" and not read_bytes(unit.path).strip():
            read_text(unit, Form(users_level=True))
    if assumed and (target is None or {source.path.suffix, target.path.suffix} != {".c"}):
        raise InputError("--assume needs two versions of C code", Position(str(source.path)))
    if target is None:
        side = Side([Compiled(source)]) if source.path.suffix == ".c" else _as_ir(source)
        if side.files:
            _make_constants(side)
        partners, notes = partners_in_one_file(files, [each.name for each in side.interface.module.definitions()])
        return Obligations(side, side, (source.path, None), partners, notes=notes)
    # A rewrite is meant to replace its original, so its `__FILE__` is the original's.
    target = replace(target, cflags=[*target.cflags, f"-fmacro-prefix-map={target.operand}={source.operand}"])
    if source.path.suffix != ".c" or target.path.suffix != ".c":
        return _compared(_as_ir(source), _as_ir(target), (source.path, target.path), both_ways)
    old, new = Compiled(source), Compiled(target)
    obligations = compare_c([old], [new], both_ways, assumed)
    if target.build is None and _depends_on_compiler(old, new):
        reason = "the change bears on code that tests which compiler reads it; give a database that names one"
        names = [*obligations.partners, *obligations.new.interface.roots]
        obligations.symbols |= dict.fromkeys(names, SymbolVerdict(Judgement(Verdict.UNKNOWN, reason)))
    if strangers := [each.function for each in assumed if each.function not in obligations.partners]:
        raise InputError(
            f"--assume names {strangers[0]}, which is not defined in both files", Position(str(source.path))
        )
    return obligations


def _depends_on_compiler(*files: Compiled) -> bool:
    readings = readings_by_compiler([each.unit for each in files], [each.preprocessed for each in files])
    return len({Versions(each).footprint(()) for each in readings}) > 1


def _as_ir(unit: Unit) -> Side:
    """C gets its further undefined behaviour only if it is compared with C."""
    if unit.path.suffix != ".c":
        return Side(read_text(unit, Form()))
    return Side(Side([Compiled(unit)]).as_ir(Reading(is_strict=False)))


def compare_c(
    sources: Sequence[Compiled], targets: Sequence[Compiled], both_ways: bool, assumed: Sequence[Assumed]
) -> Obligations:
    """The files of each side are linked."""
    sides = (_with_preconditions(own, others, assumed) for own, others in ((sources, targets), (targets, sources)))
    old, new = map(Side, sides)
    constants = _make_constants(old, new)

    @cache
    def assuming_only(kept: frozenset[str]) -> Obligations:
        before, after = ([_assuming_only(file, kept) for file in side] for side in (sources, targets))
        return compare_c(before, after, both_ways, [each for each in assumed if each.function in kept])

    obligations = _compared(old, new, (sources[0].unit.path, targets[0].unit.path), both_ways)
    return replace(obligations, assuming_only=assuming_only, constants=constants)


def _assuming_only(file: Compiled, kept: Collection[str]) -> Compiled:
    text = removed(file.syntax, kept)
    return file if text == file.preprocessed else Compiled(file.unit, text)


def _make_constants(*sides: Side) -> set[str]:
    """Gives the names of the variables that it has made so."""
    constants = unwritten_statics(sides[0].interface, sides[-1].interface)
    files, shared = [file for side in sides for file in side.files], {name for name in constants if "." not in name}
    constants -= {name for name in shared for file in files if name_in_c(name) in file.names_in_unused_code}
    for side in sides if constants else ():
        side.set_text(with_constants(side.text, constants))
    return constants


def _with_preconditions(
    own: Sequence[Compiled], others: Sequence[Compiled], assumed: Sequence[Assumed]
) -> list[Compiled]:
    """A function that begins with none gets those of its other version. One that has its own keeps to them."""
    files = []
    for file in own:
        added: dict[str, list[Precondition]] = {}
        for name in file.syntax.functions:
            origins = [other.syntax for other in others if name in other.syntax.functions]
            present = {each.condition for each in leading(file.syntax, name)}
            wanted = [
                with_names_of(each, syntax.functions[name], file.syntax.functions[name])
                for syntax in (() if present else origins)
                for each in leading(syntax, name)
            ]
            wanted += [stated(file.unit, file.syntax, each, origins) for each in assumed if each.function == name]
            if missing := [each for each in wanted if each.condition not in present]:
                added[name] = missing
        files.append(Compiled(file.unit, inserted(file.syntax, added)) if added else file)
    return files


def _compared(old: Side, new: Side, paths: tuple[Path, Path], both_ways: bool) -> Obligations:
    is_c = bool(old.files)
    new.rename(guess_names(old.interface, new.interface, is_c))
    old.seal()
    new.seal()
    before, after = old.interface, new.interface
    declared = {name for file in old.files for name in file.syntax.declared}
    inline = {name for file in new.files for name in file.inherited_inline(old.files)}
    symbols = compare_interfaces(before, after, declared, inline)
    symbols.update(_added_demands(old, new) if is_c else changed_constants(before, after))
    backwards = (compare_interfaces(after, before), _added_demands(new, old)) if both_ways else ()
    for name, back in (each for verdicts in backwards for each in verdicts.items()):
        if not back.is_proved and (name not in symbols or symbols[name].is_proved):
            symbols[name] = SymbolVerdict(exchanged(back.judgement))
    shared = {function.name for function in after.module.definitions()}
    partners = {each.name: each.name for each in before.module.definitions() if each.name in shared}
    changes = Changes(old, new)
    taken = (before.address_taken & before.module.functions.keys()) | (after.address_taken & shared)
    hidden = (before.defined.keys() | after.defined.keys()) - {*before.roots, *after.roots, *taken}
    callers = {name: changes.users(name) for name in hidden if is_c and not name.startswith("llvm.")}
    return Obligations(old, new, paths, partners, symbols, callers, changes=changes if is_c else None)


def _added_demands(old: Side, new: Side) -> dict[str, SymbolVerdict]:
    """What the declarations of the target say, beyond the source's."""
    shared, uses, reasons = old.origins.keys() & new.origins.keys(), new.interface.uses, {}
    for name in sorted(shared & uses.keys()):
        helpers = reachable(uses[name], lambda each: () if each in shared else uses[each])
        before, after = old.origins[name], new.origins[name]
        callees = sorted(new.origins[each].c_name if each in new.origins else each for each in helpers - shared)
        if reason := after.file.demands.added_to(before.file.demands, after.c_name, callees):
            reasons[name] = reason
    for source, target in product(old.files, new.files):
        variables = (name for name in target.exported if name in target.module.variables)
        reasons |= {name: reason for name in variables if (reason := target.demands.retyped(source.demands, name))}
    if what := next((file.foreign for side in (old, new) for file in side.files if file.foreign), None):
        texts = [[tokens(file.preprocessed) for file in side.files] for side in (old, new)]
        names = [*shared, *new.interface.roots] if texts[0] != texts[1] else []
        reasons |= dict.fromkeys(names, f"the code has changed, and {what} is not modelled")
    warned = [sum((file.syntax.warnings for file in side.files), Counter[str]()) for side in (old, new)]
    if gained := warned[1] - warned[0]:
        reasons |= dict.fromkeys([*shared, *new.interface.roots], f"clang has a new warning: {min(gained)}")
    return {name: SymbolVerdict(Judgement(Verdict.UNKNOWN, reason)) for name, reason in reasons.items()}


def exchanged(judgement: Judgement) -> Judgement:
    return replace(judgement, reason=f"with source and target exchanged, {judgement.reason}")
