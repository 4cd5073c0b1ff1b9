"""What to run and where to flip. With a trial's number, an experiment fixes that trial."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from burnish.errors import InputError
from burnish.inject.faults import REGISTERS, FaultTarget


@dataclass(frozen=True)
class Command:
    """A program, with all that it gets from outside. It does not inherit the caller's environment."""

    path: str
    arguments: tuple[str, ...] = ()
    #: The file that it reads as standard input.
    stdin: str | None = None
    #: Entries of the form `NAME=VALUE`.
    environment: tuple[str, ...] = ()
    directory: str = field(default_factory=os.getcwd)


@dataclass(frozen=True)
class CodeScope:
    """The code in which faults strike: named functions, the executable without its libraries, or everything."""

    functions: tuple[str, ...] = ()
    own_code: bool = False


@dataclass(frozen=True)
class MemoryRegion:
    start: int
    size: int


@dataclass(frozen=True)
class Mirror:
    """The region of memory that starts at `original` also appears from `start` on."""

    start: int
    original: int


@dataclass(frozen=True)
class Peripheral:
    address: int
    #: What successive reads give. The last value repeats.
    values: tuple[int, ...]
    #: The number of addresses that give them. Where several peripherals overlap, the smallest counts.
    size: int = 1


@dataclass(frozen=True)
class PeriodicInterrupt:
    number: int
    #: In instructions.
    period: int


@dataclass(frozen=True)
class Board:
    """What the emulator cannot find in a firmware image, or should take instead of what it finds."""

    flash: tuple[MemoryRegion, ...] = ()
    ram: tuple[MemoryRegion, ...] = ()
    #: Where a run starts and where it ends: each a function or an address.
    entry: str | None = None
    until: str | None = None
    peripherals: tuple[Peripheral, ...] = ()
    interrupts: tuple[PeriodicInterrupt, ...] = ()
    mirrors: tuple[Mirror, ...] = ()


@dataclass(frozen=True)
class Experiment:
    program: Command
    scope: CodeScope = CodeScope()
    #: With none, nothing is flipped, and every trial must come out masked.
    targets: tuple[FaultTarget, ...] = REGISTERS
    seed: int = 0
    #: None for a native program.
    board: Board | None = None


def program_environment(entries: Sequence[str]) -> tuple[str, ...]:
    """The entries, after the one inherited variable that a program may need in order to start."""
    for entry in entries:
        if not all(entry.partition("=")[:2]):
            raise InputError(f"expected NAME=VALUE for the environment, not `{entry}`")
    libraries = os.environ.get("LD_LIBRARY_PATH")
    return (*([f"LD_LIBRARY_PATH={libraries}"] if libraries else []), *entries)
