"""The profile file, which `runtime/profile.c` writes: a header, then sorted lines of seven fields between tabs.

    function  unit  fingerprint  kind  site  detail  count

Lines that agree in all but their count add up. That is all there is to merging runs, processes and files.
"""

import fcntl
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from burnish.errors import InputError, Position
from burnish.files import read_bytes, write_atomically

MAGIC = "burnish-profile"
VERSION = 1
_FIELDS = 7


class Kind(StrEnum):
    """What a line counts. The comments say what its detail is."""

    ENTRY = "entry"
    #: The index of the successor, or of a select's value.
    EDGE = "edge"
    #: `runs`; `pairs` of consecutive runs that were compared; and `changes` among those.
    WATCH = "watch"
    #: The value's bits, in decimal.
    VALUE = "value"
    #: The name of a function that an indirect call reached.
    CALLEE = "callee"
    #: The key of an object that a dereference reached.
    OBJECT = "object"
    #: Numbers between commas, which refinement has fitted. The count is 0, so runs leave the line as it is.
    LEARNED = "learned"


class FunctionKey(NamedTuple):
    """Names are percent-encoded, as in the file."""

    name: str
    #: The last part of the source file's path.
    unit: str
    fingerprint: str


@dataclass
class Record:
    """All that a profile says about one version of one function."""

    counts: dict[tuple[Kind, str], Counter[str]] = field(default_factory=dict)

    def at(self, kind: Kind, site: str = "") -> Counter[str]:
        """The count of each detail."""
        return self.counts.get((kind, site)) or Counter()

    @property
    def entries(self) -> int:
        return self.at(Kind.ENTRY).total()

    def learned(self, site: str) -> tuple[float, ...]:
        return tuple(float(number) for detail in self.at(Kind.LEARNED, site) for number in detail.split(","))


class Profile:
    """A function's lines are parsed when it is asked for, so one source file pays little for a whole program's."""

    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        self.path = path
        #: For each function's name, its lines and their numbers.
        self._lines: dict[str, list[tuple[int, str]]] = {}
        for number, line in enumerate(lines, start=2):
            if line.count("\t") == _FIELDS - 1:
                self._lines.setdefault(line.partition("\t")[0], []).append((number, line))
            elif line.strip():
                raise self._damaged(number)

    @classmethod
    def read(cls, path: Path) -> Self:
        header, *lines = read_bytes(path).decode("utf-8-sig", "replace").splitlines() or [""]
        magic, _, version = header.strip().partition(" ")
        if magic != MAGIC:
            raise InputError("this is not a Burnish profile; -fburnish-profile-generate makes one", Position(str(path)))
        if version != str(VERSION):
            raise InputError(
                f"the profile has version {version}, and this Burnish reads {VERSION}", Position(str(path))
            )
        return cls(path, lines)

    def versions(self, name: str) -> dict[FunctionKey, Record]:
        """The records of all functions with this encoded name."""
        records: dict[FunctionKey, Record] = {}
        for number, line in self._lines.get(name, ()):
            _, unit, fingerprint, kind, site, detail, count = line.split("\t")
            record = records.setdefault(FunctionKey(name, unit, fingerprint), Record())
            try:
                record.counts.setdefault((Kind(kind), site), Counter())[detail] += _checked(Kind(kind), detail, count)
            except ValueError:
                raise self._damaged(number) from None
        return records

    def records(self) -> dict[FunctionKey, Record]:
        return {key: record for name in self._lines for key, record in self.versions(name).items()}

    def since(self, earlier: "Profile") -> dict[FunctionKey, Record]:
        """What a running program has added after `earlier` was read."""
        records = self.records()
        for key, old in earlier.records().items():
            for place, counts in records.get(key, Record()).counts.items():
                counts -= old.at(*place)
        return records

    def _damaged(self, line: int) -> InputError:
        return InputError("this line of the profile is damaged", Position(str(self.path), line))


def _checked(kind: Kind, detail: str, count: str) -> int:
    if kind is Kind.VALUE:
        int(detail)
    elif kind is Kind.LEARNED and not all(math.isfinite(float(number)) for number in detail.split(",")):
        raise ValueError(detail)
    if not 0 <= int(count) < 1 << 64:
        raise ValueError(count)
    return int(count)


def store_learned(path: Path, learned: Mapping[tuple[FunctionKey, str], Sequence[float]]) -> None:
    """Replace what was learned about these sites. Programs may go on adding to the profile meanwhile."""
    with _locked(path):
        records = Profile.read(path).records()
        for (key, site), numbers in learned.items():
            detail = ",".join(repr(float(number)) for number in numbers)
            records.setdefault(key, Record()).counts[Kind.LEARNED, site] = Counter({detail: 0} if detail else {})
        lines = (
            "\t".join([*key, *place, detail, str(count)])
            for key, record in records.items()
            for place, counts in record.counts.items()
            for detail, count in counts.items()
        )
        write_atomically(path, "\n".join([f"{MAGIC} {VERSION}", *sorted(lines), ""]))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The runtime's lock. A writer replaces the file, so whoever waited for the old one must start again."""
    while True:
        try:
            stream = path.open("r+b")
        except OSError as error:
            raise InputError(f"cannot write: {error.strerror}", Position(str(path))) from None
        with stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(stream.fileno()), path.stat()):
                yield
                return
