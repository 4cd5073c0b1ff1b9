"""Finds what to compare: in two files, in one, or below a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import SSA_KEEPING_IR, SUFFIXES, Sources, Unit, find_units, read_text
from burnish.ir.module import Module
from burnish.ir.parser import parse_module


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
        if stem and side in ("src", "tgt"):
            source, target = (path.with_name(f"{stem}.{each}{path.suffix}") for each in ("src", "tgt"))
            if side == "src" or not source.exists():
                yield source, target
        elif path.suffix == ".bc" or all(word in read_bytes(path).replace(b"\0", b"") for word in (b"src", b"tgt")):
            yield path, None


def read_pairs(files: Files, names: Sequence[str] = ()) -> list[Pair]:
    """With `names`, only those functions of two files."""
    path, text = files.source.path, read_text(files.source, SSA_KEEPING_IR)
    defined = [function.name for function in parse_module(text).definitions()]
    if files.target is None:
        tails = [name.removeprefix("src") for name in defined if name.startswith("src")]
        pairs = [Pair(path, text, None, f"src{tail}", f"tgt{tail}") for tail in tails if f"tgt{tail}" in defined]
        if not pairs and not files.is_optional:
            raise InputError("nothing to compare: the file does not define both src and tgt", Position(str(path)))
        return pairs
    other = read_text(files.target, SSA_KEEPING_IR)
    shared = {function.name for function in parse_module(other).definitions()}.intersection(names or defined)
    if not shared.intersection(defined):
        raise InputError(f"nothing to compare: {files.target.path} defines no function of it", Position(str(path)))
    return [Pair(path, text, other, name, name, files.target.path) for name in defined if name in shared]
