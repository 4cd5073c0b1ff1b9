"""All the devices outside the processor: writes to them are the program's output, and reads come from a list."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from burnish.inject.binary import PAGE
from burnish.inject.emulated.ending import ProgramCrashed
from burnish.inject.experiment import Peripheral

#: An address, a size and a value.
WRITE = struct.Struct("<IBQ")
_WRITE_FIELDS = np.dtype([("address", "<u4"), ("size", "u1"), ("value", "<u8")])
_TEXT = frozenset(b"\t\n\r" + bytes(range(0x20, 0x7F)))


class Peripherals:
    def __init__(self, values: Sequence[Peripheral]) -> None:
        self._known = sorted(values, key=lambda each: each.size)
        self._values = cache(self._find_values)
        #: The pages on which there is a device. Until the golden run has shown them, any page may have one.
        self.pages: frozenset[int] | None = None
        #: A `WRITE` for each so far.
        self.writes = bytearray()
        #: For each address, the place in its list of the next value, unless that is the first.
        self.places: dict[int, int] = {}

    def _find_values(self, address: int) -> tuple[int, ...]:
        return next((each.values for each in self._known if 0 <= address - each.address < each.size), ())

    def has_value(self, address: int) -> bool:
        return bool(self._values(address))

    def load(self, address: int, size: int) -> int:
        values = self._values(address)
        if not values:
            advice = "; give its value in --peripherals, or add memory with --ram" if self.pages is None else ""
            raise ProgramCrashed(f"reads {address:#x}, which is neither memory nor a known peripheral{advice}")
        place = self.places.get(address, 0)
        if place + 1 < len(values):
            self.places[address] = place + 1
        return values[place] & (1 << 8 * size) - 1

    def store(self, address: int, size: int, value: int) -> None:
        if self.pages is not None and address // PAGE not in self.pages:
            raise ProgramCrashed(f"writes to {address:#x}, which is neither memory nor a known peripheral")
        self.writes += WRITE.pack(address, size, value)

    def pages_in_use(self) -> frozenset[int]:
        listed = (range(each.address // PAGE, (each.address + each.size - 1) // PAGE + 1) for each in self._known)
        return frozenset(address // PAGE for address, _, _ in WRITE.iter_unpack(self.writes)).union(*listed)


def serial_port(writes: bytes) -> int | None:
    """The address that gets the most writes, among those that get nearly nothing but text."""
    values = defaultdict(list)
    for address, _, value in WRITE.iter_unpack(writes):
        values[address].append(value)
    ports = [address for address, sent in values.items() if 10 * sum(each in _TEXT for each in sent) >= 9 * len(sent)]
    return max(ports, key=lambda address: len(values[address]), default=None)


def text_written(writes: bytes, port: int | None) -> bytes:
    rows = np.frombuffer(writes, _WRITE_FIELDS)
    return bytes(rows["value"][rows["address"] == port].astype(np.uint8))
