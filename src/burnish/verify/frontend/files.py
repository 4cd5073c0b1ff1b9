"""Finds the files to compare: two that are named, one, or all below a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import SUFFIXES, Sources, Unit, as_built, find_units


@dataclass(frozen=True)
class Files:
    """A source and a target; or one file that defines `src` and `tgt`."""

    source: Unit
    target: Unit | None = None
    #: Whether it was found in a folder, where a file with nothing to compare is no mistake.
    is_optional: bool = False
    #: In one file, the names of the source and the target, if they are not `src` and `tgt`.
    chosen: tuple[str, str] | None = None


def find_files(sources: Sources, chosen: tuple[str, str] | None = None) -> list[Files]:
    found = [each for files in _named_files(sources) for each in _in_each_configuration(files)]
    if chosen and any(files.target or files.is_optional for files in found):
        raise InputError("a source and a target function are chosen from one file")
    return [replace(files, chosen=chosen) for files in found]


def _in_each_configuration(files: Files) -> list[Files]:
    """A build may compile a file in several ways. If it does so as often for both files, they pair up in order."""
    sources = files.source.configurations()
    targets: Sequence[Unit | None] = files.target.configurations() if files.target else [None]
    pairs = zip(sources, targets, strict=True) if len(sources) == len(targets) else product(sources, targets)
    return [each for source, target in pairs for each in _as_built(Files(source, target, files.is_optional))]


def _as_built(files: Files) -> list[Files]:
    units = [unit for unit in (files.source, files.target) if unit]
    if any(unit.path.suffix != ".c" for unit in units):
        return [files]
    ways = as_built(units, units[-1].build)
    return [Files(source, next(iter(rest), None), files.is_optional) for source, *rest in ways]


def _named_files(sources: Sources) -> list[Files]:
    paths = [Path(path) for path in sources.files]

    def unit(path: Path) -> Unit:
        return find_units(Sources([path], sources.cflags, sources.database))[0]

    if len(paths) == 1 and paths[0].is_dir():
        below = _below(paths[0])
        return [Files(unit(source), unit(target) if target else None, target is None) for source, target in below]
    if len(paths) not in (1, 2):
        raise InputError("name a source and a target, one file that defines src and tgt, or a folder")
    return [Files(unit(paths[0]), unit(paths[1]) if paths[1:] else None)]


def partners_in_one_file(files: Files, defined: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each `srcX` with its `tgtX`, and a note on each that has no partner."""
    path, other = files.source.path, {"src": "tgt", "tgt": "src"}
    if missing := [name for name in files.chosen or () if name not in defined]:
        raise InputError(f"the file does not define {missing[0]}", Position(str(path)))
    if files.chosen:
        return dict([files.chosen]), []
    partners = {name: other[name[:3]] + name[3:] for name in defined if name[:3] in other}
    pairs = {name: partner for name, partner in partners.items() if name.startswith("src") and partner in partners}
    if not pairs and not files.is_optional:
        advice = "; for the passes in its RUN lines, give --lit" if b"RUN: opt " in files.source.data else ""
        raise InputError(f"nothing to compare: the file does not define both src and tgt{advice}", Position(str(path)))
    alone = (name for name, partner in partners.items() if pairs and partner not in partners)
    return pairs, [f"{path}: note: {name} has no {partners[name]}" for name in alone]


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
