"""Finds what to compare: in two files, in one, or below a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import SUFFIXES, Form, Sources, Unit, find_units, read_text
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.verify.frontend import interface
from burnish.verify.frontend.mem2reg import Promoted
from burnish.verify.frontend.statics import reconciled


@dataclass(frozen=True)
class Files:
    """A source and a target; or one file that defines `src` and `tgt`."""

    source: Unit
    target: Unit | None = None
    #: Whether it was found in a folder, where a file with nothing to compare is no mistake.
    is_optional: bool = False


@dataclass(frozen=True)
class Pair:
    """Two functions, as text so that they can be sent to a worker."""

    path: Path
    source_text: str
    target_text: str | None
    source_name: str
    target_name: str
    target_path: Path | None = None

    def modules(self) -> tuple[Module, Module]:
        return _parsed(self.source_text, self.target_text)


@dataclass(frozen=True)
class Pairing:
    """What there is to compare in one file or two."""

    pairs: list[Pair]
    #: What the user should know has no verdict.
    notes: list[str]
    #: Those that are `unknown` before any attempt, each with the reason.
    undecided: dict[Pair, str] = field(default_factory=dict)


@lru_cache(maxsize=1)
def _parsed(source_text: str, target_text: str | None) -> tuple[Module, Module]:
    """A worker gets one function of two files after another, and no prover edits a module."""
    source = parse_module(source_text)
    return source, source if target_text is None else parse_module(target_text)


def find_files(sources: Sources) -> list[Files]:
    paths = [Path(path) for path in sources.files]

    def unit(path: Path) -> Unit:
        return find_units(Sources([path], sources.cflags, sources.database))[0]

    if len(paths) == 1 and paths[0].is_dir():
        below = _below(paths[0])
        return [Files(unit(source), unit(target) if target else None, target is None) for source, target in below]
    if len(paths) not in (1, 2):
        raise InputError("name a source and a target, one file that defines src and tgt, or a folder")
    return [Files(unit(paths[0]), unit(paths[1]) if paths[1:] else None)]


def _below(folder: Path) -> Iterator[tuple[Path, Path | None]]:
    for path in sorted(each for each in folder.rglob("*") if each.suffix in SUFFIXES and each.is_file()):
        stem, _, side = path.stem.rpartition(".")
        source, target = (path.with_name(f"{stem}.{each}{path.suffix}") for each in ("src", "tgt"))
        if stem and side in ("src", "tgt") and ((source.exists() and target.exists()) or not _defines_both(path)):
            if side == "src" or not source.exists():
                yield source, target
        elif path.suffix == ".bc" or all(word in read_bytes(path).replace(b"\0", b"") for word in (b"src", b"tgt")):
            yield path, None


def _defines_both(path: Path) -> bool:
    return all(word in read_bytes(path) for word in (b"@src(", b"@tgt("))


class _Reading:
    """One file as IR. That of a C file depends on the function to be compared."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._promoted = Promoted(unit) if unit.path.suffix == ".c" else None
        self.text = self._promoted.text if self._promoted else read_text(unit, Form())

    def needs_lifetimes(self, name: str) -> bool:
        return self._promoted is not None and self._promoted.needs_lifetimes(name)

    @cached_property
    def with_lifetimes(self) -> str:
        return Promoted(self._unit, lifetimes=True).text if self._promoted else self.text


def _named_as(target: Unit, source: Unit) -> Unit:
    """A rewrite is meant to replace its original, so its `__FILE__` is the original's."""
    return replace(target, cflags=[*target.cflags, f"-fmacro-prefix-map={target.operand}={source.operand}"])


class _Texts:
    """The two modules, in each of the forms that some pair of their functions needs."""

    def __init__(self, files: Files) -> None:
        self._files, self._source = files, _Reading(files.source)
        self._target = _Reading(_named_as(files.target, files.source)) if files.target else self._source
        self.plain = self._reconciled(self._source.text, self._target.text)

    def _reconciled(self, source: str, target: str) -> tuple[str, str]:
        is_c = all(unit.path.suffix == ".c" for unit in (self._files.source, self._files.target) if unit)
        return reconciled(source, target) if is_c else (source, target)

    @cached_property
    def _with_lifetimes(self) -> tuple[str, str]:
        return self._reconciled(self._source.with_lifetimes, self._target.with_lifetimes)

    def pair(self, source_name: str, target_name: str) -> Pair:
        is_marked = self._source.needs_lifetimes(source_name) or self._target.needs_lifetimes(target_name)
        (before, after), files = self._with_lifetimes if is_marked else self.plain, self._files
        if files.target is None:
            return Pair(files.source.path, before, None, source_name, target_name)
        return Pair(files.source.path, before, after, source_name, target_name, files.target.path)


def read_pairs(files: Files, names: Sequence[str] = ()) -> Pairing:
    """With `names`, only those functions of two files."""
    path, texts = files.source.path, _Texts(files)
    before = parse_module(texts.plain[0])
    defined = [function.name for function in before.definitions()]
    if files.target is None:
        tails = [name.removeprefix("src") for name in defined if name.startswith("src")]
        pairs = [texts.pair(f"src{tail}", f"tgt{tail}") for tail in tails if f"tgt{tail}" in defined]
        if not pairs and not files.is_optional:
            raise InputError("nothing to compare: the file does not define both src and tgt", Position(str(path)))
        alone = (name for name in defined if name.startswith(("src", "tgt")) and _partner(name) not in defined)
        return Pairing(pairs, [f"{path}: note: {name} has no {_partner(name)}" for name in alone if pairs])
    after = parse_module(texts.plain[1])
    shared = {function.name for function in after.definitions()}.intersection(names or defined, defined)
    if not shared:
        raise InputError(f"nothing to compare: {files.target.path} defines no function of it", Position(str(path)))
    pairs = [texts.pair(name, name) for name in defined if name in shared]
    missing = [(name, "it is not defined in both files") for name in dict.fromkeys(names) if name not in shared]
    reasons = dict(missing if names else interface.uncalled_changes(before, after))
    notes = [] if names else list(interface.notes(before, after, (path, files.target.path)))
    undecided = {replace(pairs[0], source_name=name, target_name=name): reason for name, reason in reasons.items()}
    return Pairing([pair for pair in pairs if pair.source_name not in reasons], notes, undecided)


def _partner(name: str) -> str:
    return ("tgt" if name.startswith("src") else "src") + name[len("src") :]
