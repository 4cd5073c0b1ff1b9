"""Reads a `Board` from the user's options and file of peripheral values."""

import re
from collections.abc import Sequence
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inject.experiment import Board, MemoryRegion, PeriodicInterrupt, Peripheral

#: A decimal number has no leading zero, which C would read as octal and a data sheet as hexadecimal.
_NUMBER = r"0[xX][0-9a-fA-F]{1,8}|0[bB][01]{1,32}|0|[1-9][0-9]{0,9}"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}
_LIMIT = 1 << 32


def board(
    *,
    flash: Sequence[str] = (),
    ram: Sequence[str] = (),
    entry: str | None = None,
    until: str | None = None,
    peripherals: Path | None = None,
    interrupts: Sequence[str] = (),
) -> Board:
    """Regions of memory are written `ADDRESS:SIZE`, and interrupts `NUMBER:PERIOD`."""
    periodic = tuple(PeriodicInterrupt(*_pair(text, "NUMBER:PERIOD, such as 8:5000")) for text in interrupts)
    if len({each.number for each in periodic}) < len(periodic):
        raise InputError("an interrupt can have only one period")
    values = read_peripherals(peripherals) if peripherals else ()
    return Board(tuple(map(_region, flash)), tuple(map(_region, ram)), entry, until, values, periodic)


def _region(text: str) -> MemoryRegion:
    return MemoryRegion(*_pair(text, "ADDRESS:SIZE, such as 0x20000000:64K"))


def _pair(text: str, form: str) -> tuple[int, int]:
    match = re.fullmatch(rf"({_NUMBER}):({_NUMBER})([kKmM]?)", text)
    if not match or not int(match[2], 0):
        raise InputError(f"expected {form}, not `{text}`")
    return int(match[1], 0), int(match[2], 0) * _UNITS[match[3].upper()]


def read_peripherals(path: Path) -> tuple[Peripheral, ...]:
    """Each line has an address and then the values of its successive reads. `#` starts a comment."""
    peripherals: dict[int, Peripheral] = {}
    for number, line in enumerate(read_bytes(path).decode("utf-8-sig", errors="replace").splitlines(), 1):
        position = Position(str(path), number)
        if words := line.partition("#")[0].split():
            address, *values = (_word(word, position) for word in words)
            if not values:
                raise InputError(f"expected a value after the address {words[0]}", position)
            if not words[0].lower().startswith("0x"):
                raise InputError(f"write the address {words[0]} in hexadecimal, after 0x", position)
            if address in peripherals:
                raise InputError(f"{words[0]} has an earlier line; put all its values on one", position)
            peripherals[address] = Peripheral(address, tuple(values))
    return tuple(peripherals[address] for address in sorted(peripherals))


def _word(text: str, position: Position) -> int:
    if not re.fullmatch(_NUMBER, text) or int(text, 0) >= _LIMIT:
        raise InputError(f"expected numbers of 32 bits between spaces, such as 0x40004004 96, not {text!r}", position)
    return int(text, 0)
