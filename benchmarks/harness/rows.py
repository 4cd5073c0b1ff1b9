"""What a topic is given, and what it gives back."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class Skipped(Exception):
    """A topic cannot go on without something that this run lacks. The rows that it gave so far stand."""


@dataclass(frozen=True)
class Settings:
    #: An empty folder for this topic, removed afterwards.
    scratch: Path
    #: Whether to take a small sample and few repeats.
    quick: bool = False
    shared_folder: Path | None = None
    corpus_folder: Path | None = None
    #: The compiler flags of each build, and the number of programs, where the user overrides the topic's own.
    builds: tuple[tuple[str, ...], ...] = ()
    count: int | None = None
    clones_folder: Path | None = None
    pairs_folder: Path | None = None

    @property
    def shared(self) -> Path:
        """The folder that holds `cases/` and `corpus/programs.toml`."""
        if self.shared_folder is None:
            raise Skipped("needs --shared")
        return self.shared_folder

    @property
    def corpus(self) -> Path:
        """The folder in which the corpus is unpacked."""
        if self.corpus_folder is None:
            raise Skipped("needs --corpus")
        return self.corpus_folder

    @property
    def pairs(self) -> Path:
        """The folder of modules before and after LLVM's passes, with its `index.tsv`."""
        if self.pairs_folder is None:
            raise Skipped("needs --pairs")
        return self.pairs_folder

    @property
    def clones(self) -> Path:
        """The folder that holds a clone of each repository, under the last part of its name."""
        if self.clones_folder is None:
            raise Skipped("needs --clones")
        return self.clones_folder

    @property
    def repeats(self) -> int:
        return 1 if self.quick else 3


@dataclass(frozen=True)
class Row:
    case: str
    burnish: float
    #: None where there is nothing to compare with.
    peer: float | None = None
    unit: str = "s"
    #: Who the peer is, and anything else that a reader needs.
    note: str = ""
    higher_is_better: bool = False

    @property
    def ratio(self) -> float | None:
        """How many times better Burnish is than the peer."""
        if self.peer is None:
            return None
        gain, base = (self.burnish, self.peer) if self.higher_is_better else (self.peer, self.burnish)
        return gain / base if base else None


def geometric_mean(rows: Iterable[Row], case: str = "geometric mean") -> Row:
    """A summary of rows that share a unit and each have a peer."""
    rows = list(rows)
    ours = statistics.geometric_mean(row.burnish for row in rows)
    theirs = statistics.geometric_mean(row.peer for row in rows)
    return Row(case, ours, theirs, rows[0].unit, higher_is_better=rows[0].higher_is_better)
