"""A firmware image: its processor, its memory map and its entry, from the ELF file and the user's options."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from numpy.typing import NDArray

from burnish.errors import InputError, Position
from burnish.inject.binary import PAGE, Binary
from burnish.inject.experiment import Board, MemoryRegion, Mirror

ADDRESS_SPACE = 1 << 32
#: RAM is taken to be continuous from the data up to a stack that is at most this far above it.
LARGEST_GAP = 1 << 20
#: The RAM that a stack gets if it lies anywhere else.
SEPARATE_STACK = 1 << 16
MOST_MEMORY = 1 << 26


class LoadSegment(NamedTuple):
    #: Where it is stored, and where it lies once the program has started.
    load_address: int
    span: range
    content: bytes
    flags: int


@dataclass(frozen=True)
class Image:
    is_arm: bool
    #: The build attributes, such as `TAG_CPU_ARCH`.
    attributes: dict[str, Any]
    segments: list[LoadSegment]
    #: Whole pages, in order.
    flash: list[range]
    ram: list[range]
    #: The sections of variables.
    static: list[range]
    #: The sections that are set aside for a stack or a heap.
    dynamic: list[range]
    entry: int
    #: Further addresses of regions of flash and RAM, each with its region.
    mirrors: Sequence[tuple[range, range]] = ()
    #: For Cortex-M: the address of the vector table, and the initial stack pointer.
    vectors: int = 0
    stack_top: int = 0

    @cached_property
    def ram_with_code(self) -> list[range]:
        code = [segment.span for segment in self.segments if segment.flags & P_FLAGS.PF_X]
        return [span for span in self.ram if without([span], code) != [span]]

    def ram_index(self, address: int) -> int:
        """The place of an address among the bytes of all RAM."""
        return sum(min(len(span), max(0, address - span.start)) for span in self.ram)

    def fill(self, span: range, content: NDArray[np.uint8]) -> None:
        """Store what a programmer or a loader would in that part of memory."""
        for segment in self.segments:
            offset = segment.load_address - span.start
            part = np.frombuffer(segment.content, np.uint8)[max(0, -offset) : max(0, len(span) - offset)]
            content[max(0, offset) :][: len(part)] = part

    def find(self, mask: int, pattern: int) -> Iterator[int]:
        """The even addresses at which the code's next four bytes match. Some may be data, or within an instruction."""
        return (address for address, _ in self.instructions(mask, pattern))

    def instructions(self, mask: int, pattern: int) -> Iterator[tuple[int, int]]:
        """What `find` gives, each with its four bytes."""
        for segment in self.segments:
            if segment.flags & P_FLAGS.PF_X:
                padded = segment.content + bytes(2 + len(segment.content) % 2)
                halves = np.frombuffer(padded, "<u2").astype(np.uint32)
                words = halves[:-1] | halves[1:] << 16
                matches = np.flatnonzero(words & mask == pattern)
                yield from zip((segment.span.start + 2 * matches).tolist(), words[matches].tolist(), strict=True)

    def with_stack(self, top: int) -> "Image":
        """With RAM enough for a stack that grows down from `top`."""
        if not top or any(top - 1 in span for span in self.ram):
            return self
        near = [span.start for span in self.ram if 0 <= top - span.stop <= LARGEST_GAP]
        # No chip's RAM crosses a multiple of 256 MiB.
        start = near[-1] if near else max(top - SEPARATE_STACK, (top - 1) & -(1 << 28))
        return replace(self, ram=_pages([*self.ram, *without([range(start, top)], self.flash)]))

    def with_mirrors(self, mirrors: Sequence[Mirror]) -> "Image":
        """Only once the regions of memory are final."""
        regions = {span.start: span for span in [*self.flash, *self.ram]}
        pairs: list[tuple[range, range]] = []
        for mirror in mirrors:
            if mirror.original not in regions:
                raise InputError(f"no region of flash or RAM starts at {mirror.original:#x}, so it has no mirror")
            span = _span(mirror.start, len(regions[mirror.original]))
            taken = [*regions.values(), *(other for other, _ in pairs)]
            if span.start % PAGE or span.stop > ADDRESS_SPACE or without([span], taken) != [span]:
                raise InputError(f"the mirror at {span.start:#x} must lie on whole 4 KiB pages with no other memory")
            pairs.append((span, regions[mirror.original]))
        return replace(self, mirrors=pairs)


def read_image(binary: Binary, board: Board) -> Image:
    """On RISC-V only the code knows where the stack is, so that is left for `with_stack`."""
    with binary.open() as elf:
        is_arm, entry, attributes = elf["e_machine"] == "EM_ARM", elf["e_entry"], _attributes(elf)
        segments = [
            LoadSegment(each["p_paddr"], _span(each["p_vaddr"], each["p_memsz"]), each.data(), each["p_flags"])
            for each in elf.iter_segments("PT_LOAD")
        ]
        is_hosted = any(elf.iter_segments("PT_INTERP"))
        sections = [(each.name, each.header) for each in elf.iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    position = Position(binary.path)
    if is_hosted or (is_arm and attributes.get("TAG_CPU_ARCH_PROFILE", ord("M")) != ord("M")):
        raise InputError("this is not firmware for Cortex-M or RV32, but a program for an operating system", position)
    writable = [each.span for each in segments if each.flags & P_FLAGS.PF_W or each.load_address != each.span.start]
    stored = [_span(each.load_address, len(each.content)) for each in segments]
    ram = _pages(_spans(board.ram) or writable)
    flash = without(_pages(_spans(board.flash) or stored), ram)
    if outside := without([*stored, *writable], [*flash, *ram]):
        raise InputError(f"the image uses {outside[0].start:#x}, which is outside --flash and --ram", position)
    if max((span.stop for span in [*flash, *ram]), default=0) > ADDRESS_SPACE:
        raise InputError("its memory does not fit into 32 bits of address", position)
    if sum(map(len, [*flash, *ram])) > MOST_MEMORY:
        raise InputError(f"the emulator takes at most {MOST_MEMORY >> 20} MiB of flash and RAM", position)
    static, dynamic = [], []
    for name, header in sections:
        if "stack" in name or "heap" in name:
            dynamic.append(_span(header["sh_addr"], header["sh_size"]))
        elif header["sh_flags"] & SH_FLAGS.SHF_WRITE:
            static.append(_span(header["sh_addr"], header["sh_size"]))
    image = Image(is_arm, attributes, segments, flash, ram, without(static, without(static, ram)), dynamic, entry)
    if is_arm:
        image = _with_vector_table(image, sorted(header["sh_addr"] for _, header in sections), board, position)
    return replace(image, entry=binary.code_address(board.entry)) if board.entry else image


def _with_vector_table(image: Image, starts: list[int], board: Board, position: Position) -> Image:
    """The table opens a section, with the initial stack pointer and the Thumb address of the reset handler."""
    tables = []
    for start in starts:
        head = np.zeros(8, np.uint8)
        image.fill(_span(start, len(head)), head)
        top, reset = struct.unpack("<2I", head.tobytes())
        is_code = any(reset in each.span and each.flags & P_FLAGS.PF_X for each in image.segments)
        if top and top % 4 == 0 and reset % 2 and is_code:
            tables.append(replace(image, vectors=start, stack_top=top, entry=reset))
    if tables:
        found = next((each for each in tables if each.entry == image.entry), tables[0])
        return found if board.ram else found.with_stack(found.stack_top)
    if not board.ram:
        cause = "no section starts with a vector table; to start at the entry point, say where RAM is with --ram"
        raise InputError(cause, position)
    return replace(image, stack_top=image.ram[-1].stop)


def _attributes(elf: Any) -> dict[str, Any]:
    """Those up to the first that pyelftools does not know. The architecture comes early."""
    attributes = {}
    with suppress(ELFError):
        for section in [*elf.iter_sections("SHT_ARM_ATTRIBUTES"), *elf.iter_sections("SHT_RISCV_ATTRIBUTES")]:
            for group in (group for part in section.iter_subsections() for group in part.iter_subsubsections()):
                for attribute in group.iter_attributes():
                    attributes[attribute.tag] = attribute.value
    return attributes


def without(spans: Iterable[range], holes: Iterable[range]) -> list[range]:
    """What is left of the spans."""
    left = [span for span in spans if span]
    for hole in filter(None, holes):
        halves = ((range(at.start, min(at.stop, hole.start)), range(max(at.start, hole.stop), at.stop)) for at in left)
        left = [half for pair in halves for half in pair if half]
    return left


def _pages(spans: Iterable[range]) -> list[range]:
    """The pages that hold the spans, with neighbours merged."""
    merged: list[range] = []
    for start, stop in sorted((span.start & -PAGE, -(-span.stop & -PAGE)) for span in spans if span):
        if merged and start <= merged[-1].stop:
            start, stop = merged[-1].start, max(stop, merged.pop().stop)
        merged.append(range(start, stop))
    return merged


def _span(start: int, size: int) -> range:
    return range(start, start + size)


def _spans(regions: Iterable[MemoryRegion]) -> list[range]:
    return [_span(region.start, region.size) for region in regions]
