"""Reads a `Board` from the user's options and file of peripheral values."""

import re
from collections.abc import Sequence
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inject.experiment import Board, MemoryRegion, Mirror, PeriodicInterrupt, Peripheral

#: A decimal number has no leading zero, which C would read as octal and a data sheet as hexadecimal.
_NUMBER = r"0[xX][0-9a-fA-F]{1,8}|0[bB][01]{1,32}|0|[1-9][0-9]{0,9}"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}
_LIMIT = 1 << 32


def board(
    *,
    flash: Sequence[str] = (),
    ram: Sequence[str] = (),
    mirrors: Sequence[str] = (),
    entry: str | None = None,
    until: str | None = None,
    peripherals: Path | None = None,
    interrupts: Sequence[str] = (),
) -> Board:
    """Regions of memory are written `ADDRESS:SIZE`, mirrors `ADDRESS=ORIGINAL`, and interrupts `NUMBER:PERIOD`."""
    periodic = tuple(PeriodicInterrupt(*_pair(text, "NUMBER:PERIOD, such as 8:5000")) for text in interrupts)
    if len({each.number for each in periodic}) < len(periodic):
        raise InputError("an interrupt can have only one period")
    values = read_peripherals(peripherals) if peripherals else ()
    regions = tuple(map(_region, flash)), tuple(map(_region, ram))
    return Board(*regions, entry, until, values, periodic, tuple(map(_mirror, mirrors)))


def _mirror(text: str) -> Mirror:
    match = re.fullmatch(rf"({_NUMBER})=({_NUMBER})", text)
    if not match:
        raise InputError(f"expected ADDRESS=ORIGINAL, such as 0=0x08000000, not `{text}`")
    return Mirror(int(match[1], 0), int(match[2], 0))


def _region(text: str) -> MemoryRegion:
    start, size = _pair(text, "ADDRESS:SIZE, such as 0x20000000:64K")
    if start + size > _LIMIT:
        raise InputError(f"{text} does not fit into 32 bits of address")
    return MemoryRegion(start, size)


def _pair(text: str, form: str) -> tuple[int, int]:
    match = re.fullmatch(rf"({_NUMBER}):({_NUMBER})([kKmM]?)", text)
    if not match or not int(match[2], 0):
        raise InputError(f"expected {form}, not `{text}`")
    return int(match[1], 0), int(match[2], 0) * _UNITS[match[3].upper()]


def read_peripherals(path: Path) -> tuple[Peripheral, ...]:
    """Each line has an address and the values of its successive reads, or a region and its one value."""
    peripherals: dict[tuple[int, int], Peripheral] = {}
    for number, line in enumerate(read_bytes(path).decode("utf-8-sig", errors="replace").splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                peripheral = _peripheral(*words)
                if peripherals.setdefault((peripheral.address, peripheral.size), peripheral) is not peripheral:
                    raise InputError(f"{words[0]} has an earlier line; put all its values on one")
            except InputError as error:
                raise InputError(error.cause, Position(str(path), number)) from None
    return tuple(peripherals[key] for key in sorted(peripherals))


def _peripheral(place: str, *words: str) -> Peripheral:
    region, values = _region(place) if ":" in place else MemoryRegion(_word(place), 1), tuple(map(_word, words))
    if not place.lower().startswith("0x"):
        raise InputError(f"write the address {place} in hexadecimal, after 0x")
    if not values or (region.size > 1 and len(values) > 1):
        raise InputError(f"expected {'one value' if region.size > 1 else 'a value'} after {place}")
    return Peripheral(region.start, values, region.size)


def _word(text: str) -> int:
    if not re.fullmatch(_NUMBER, text) or int(text, 0) >= _LIMIT:
        raise InputError(f"expected numbers of 32 bits between spaces, such as 0x40004004 96, not {text!r}")
    return int(text, 0)
