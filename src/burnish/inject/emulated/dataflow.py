"""The registers that a machine instruction reads and writes (def-use), from a table of encodings.

A row is an encoding, most significant bit first, and then any implicit operands: `<name` is read, `>name` is written.
In an encoding, `.` is a bit that does not matter, and letters spell the number of a register or a list of them:

    n, m, a   read              d, e   written            x   read and written
    l         a list, read      w      a list, written    N, M, D, X   as in lower case, counting from register 8

The first row that matches counts. A row may claim too many reads or too few writes, never the reverse, and an
instruction with no row reads everything.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

EVERYTHING = 0xFFFF_FFFF


class DefUse(NamedTuple):
    """Sets of registers, with a bit for each slot. What is written is written whole."""

    reads: int
    writes: int

    @property
    def is_known(self) -> bool:
        return self.reads != EVERYTHING


class _Row(NamedTuple):
    width: int
    mask: int
    pattern: int
    #: The positions of each letter's bits, highest first.
    fields: dict[str, list[int]]
    implicit: DefUse


class EncodingTable:
    def __init__(self, text: str, slots: Mapping[str, int]) -> None:
        """`slots` names the implicit operands. `<*` stands for an instruction that must count as unknown."""
        lines = (line.partition("#")[0].split() for line in text.splitlines())
        self._rows = [_parse_row(words, slots) for words in lines if words]

    def look_up(self, encoding: int, width: int) -> DefUse:
        row = next((row for row in self._rows if row.width == width and encoding & row.mask == row.pattern), None)
        if row is None:
            return DefUse(EVERYTHING, 0)
        reads, writes = row.implicit
        for letter, positions in row.fields.items():
            value = sum((encoding >> position & 1) << place for place, position in enumerate(reversed(positions)))
            registers = value if letter in "lw" else 1 << value + (8 if letter.isupper() else 0)
            reads |= registers if letter.lower() in "nmaxl" else 0
            writes |= registers if letter.lower() in "dexw" else 0
        return DefUse(reads, writes)


def _parse_row(words: list[str], slots: Mapping[str, int]) -> _Row:
    def operands(sign: str) -> int:
        return sum(EVERYTHING if word == "<*" else 1 << slots[word[1:]] for word in words if word[0] == sign)

    bits = dict(enumerate(reversed("".join(word for word in words if word[0] not in "<>"))))
    assert len(bits) in (16, 32), words
    letters = {symbol for symbol in bits.values() if symbol.isalpha()}
    return _Row(
        width=len(bits),
        mask=sum(1 << position for position, symbol in bits.items() if symbol in "01"),
        pattern=sum(1 << position for position, symbol in bits.items() if symbol == "1"),
        fields={letter: [position for position in reversed(bits) if bits[position] == letter] for letter in letters},
        implicit=DefUse(operands("<"), operands(">")),
    )


@dataclass(frozen=True)
class MachineLanguage:
    """Its functions take the four bytes at an instruction's address, as a little-endian number."""

    def_use: Callable[[int], DefUse]
    stack_pointer: int
    #: The slots in which calls pass arguments and results.
    arguments: range
    #: Given sixteen bytes: the offsets of the instructions that cannot be parted from this one.
    inseparable: Callable[[int], list[int]] = lambda _code: []
