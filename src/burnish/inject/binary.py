"""What an ELF file says about its functions, variables and source lines.

Addresses here are offsets from the start of the file's first mapping, so they hold wherever it is loaded. Firmware is
never moved, so its offsets are its addresses.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile

from burnish.errors import InputError, Position

PAGE = 4096
FIRMWARE_MACHINES = ("EM_ARM", "EM_RISCV")
STATIC_DATA_SECTIONS = (".data", ".bss", ".ldata", ".lbss")


@dataclass(frozen=True)
class ElfSymbol:
    name: str
    start: int
    size: int
    is_function: bool

    @property
    def source_name(self) -> str:
        """Without the suffix that compilers give to parts and clones, as in `sum.cold`."""
        return self.name.partition(".")[0] or self.name


class LineRow(NamedTuple):
    start: int
    #: False for the row that ends a sequence. It sorts before a row that starts the next one at the same address.
    has_code: bool
    position: Position


class Binary:
    def __init__(self, path: str) -> None:
        self.path = path
        with self.open() as elf:
            self.is_firmware = elf["e_machine"] in FIRMWARE_MACHINES and elf.elfclass == 32 and elf.little_endian
            if not self.is_firmware and (elf["e_machine"] != "EM_X86_64" or elf.elfclass != 64):
                machine = f"{elf.elfclass}-bit {elf.get_machine_arch()}"
                raise InputError(f"this is a program for {machine}, not x86-64, Cortex-M or RV32", Position(path))
            segments = list(elf.iter_segments("PT_LOAD"))
            if any(each["p_offset"] + each["p_filesz"] > elf.stream_len for each in segments if each["p_filesz"]):
                raise ELFError("a segment ends after the file")
            if not segments:
                raise InputError("this is an object file; link it into a program first", Position(path))
            self._origin: int = 0 if self.is_firmware else min(segment["p_vaddr"] for segment in segments) & -PAGE
            self.extent = range(max(each["p_vaddr"] + each["p_memsz"] for each in segments) - self._origin)
            data = (section for section in elf.iter_sections() if section.name in STATIC_DATA_SECTIONS)
            self.static_data = [self._span(section["sh_addr"], section["sh_size"]) for section in data]

    @contextmanager
    def open(self) -> Iterator[Any]:
        try:
            with Path(self.path).open("rb") as stream:
                yield ELFFile(stream)
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}", Position(self.path)) from error
        except (ELFError, DWARFError, UnicodeError, AssertionError) as error:
            raise InputError(f"this is not an ELF program, or is truncated: {error}", Position(self.path)) from error

    def _span(self, address: int, size: int) -> range:
        return range(address - self._origin, address - self._origin + size)

    @cached_property
    def symbols(self) -> list[ElfSymbol]:
        """Functions and variables, by address."""
        with self.open() as elf:
            table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
            symbols = [
                self._symbol(entry.name, entry["st_value"], entry["st_size"], kind == "STT_FUNC")
                for entry in (table.iter_symbols() if table else ())
                if entry["st_size"] and (kind := entry["st_info"]["type"]) in ("STT_FUNC", "STT_OBJECT")
            ]
        return sorted(symbols, key=lambda symbol: (symbol.start, -len(symbol.name)))

    def _symbol(self, name: str, value: int, size: int, is_function: bool) -> ElfSymbol:
        """The address of a Thumb function has its lowest bit set."""
        start = value & ~1 if is_function and self.is_firmware else value - self._origin
        return ElfSymbol(name, start, size, is_function)

    def variable(self, name: str) -> int | None:
        return next((each.start for each in self.symbols if each.name == name and not each.is_function), None)

    def function_spans(self, name: str) -> list[range]:
        found = [each for each in self.symbols if each.is_function and name in (each.name, each.source_name)]
        if not found:
            cause = f"there is no function `{name}` in it; it may be inlined, stripped, or part of a shared library"
            raise InputError(cause, Position(self.path))
        return [range(symbol.start, symbol.start + symbol.size) for symbol in found]

    def code_address(self, name: str) -> int:
        """Of a function, or of what is written in hexadecimal."""
        return int(name, 16) & ~1 if re.fullmatch(r"0x[0-9a-fA-F]{1,8}", name) else self.function_spans(name)[0].start

    def describe(self, offset: int) -> str:
        symbol, position = self.symbol_at(offset), self.position_at(offset)
        return f"{offset:#x}" + (f" in {symbol.source_name}" if symbol else "") + (f" ({position})" if position else "")

    def symbol_at(self, offset: int) -> ElfSymbol | None:
        index = bisect_right(self.symbols, offset, key=attrgetter("start")) - 1
        return (
            self.symbols[index]
            if index >= 0 and offset - self.symbols[index].start < self.symbols[index].size
            else None
        )

    def position_at(self, offset: int) -> Position | None:
        index = bisect_right(self._lines, offset, key=attrgetter("start")) - 1
        row = self._lines[index] if index >= 0 else None
        return row.position if row and row.has_code and row.position.line else None

    @cached_property
    def _lines(self) -> list[LineRow]:
        with self.open() as elf:
            if not elf.get_section_by_name(".debug_line") or not elf.get_section_by_name(".debug_info"):
                return []
            dwarf = elf.get_dwarf_info()
            tables = [dwarf.line_program_for_CU(unit) for unit in dwarf.iter_CUs()]
            rows = [row for table in tables if table for row in self._rows(table)]
        return sorted(rows, key=lambda row: (row.start, row.has_code))

    def _rows(self, table: Any) -> Iterator[LineRow]:
        # Before DWARF 5, files and directories count from 1. Directory 0 is where the compiler ran.
        first = 0 if table["version"] >= 5 else 1
        directories = dict(enumerate(map(os.fsdecode, table["include_directory"]), first)) | {0: ""}
        files = {
            number: str(Path(directories[entry.dir_index], os.fsdecode(entry.name)))
            for number, entry in enumerate(table["file_entry"], first)
        }
        sequence: list[LineRow] = []
        for state in filter(None, (entry.state for entry in table.get_entries())):
            position = Position(files.get(state.file, self.path), state.line)
            sequence.append(LineRow(state.address - self._origin, not state.end_sequence, position))
            if state.end_sequence:
                # A linker leaves the lines of the code that it discards at address 0, where firmware has other code.
                yield from sequence if sequence[0].start + self._origin else ()
                sequence = []


class Binaries:
    """Reads each file once. One that only a cluster's workers have, or that cannot be read, has no names."""

    def __init__(self) -> None:
        self._binary = cache(Binary)
        self.place = cache(self._place)

    def symbol_at(self, path: str, offset: int) -> ElfSymbol | None:
        with suppress(InputError):
            return self._binary(path).symbol_at(offset)
        return None

    def _place(self, path: str, offset: int) -> tuple[str, Position]:
        """The function and the line of an instruction."""
        symbol, position = self.symbol_at(path, offset), None
        with suppress(InputError):
            position = self._binary(path).position_at(offset)
        return symbol.source_name if symbol else f"({Path(path).name})", position or Position(path)
