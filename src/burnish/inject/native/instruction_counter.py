"""An exact instruction counter that needs no performance counters: the program runs from `translate`'s cache.

A *moment* of a run is the number of instructions executed before it, counting only those in the campaign's scope.
"""

import mmap
import os
import signal
import struct
from collections.abc import Callable

from burnish.inject.binary import PAGE
from burnish.inject.native.process import ConfinedProcess
from burnish.inject.native.sandbox import MAP_FIXED_NOREPLACE
from burnish.inject.native.syscall_numbers import Syscall
from burnish.inject.native.system import Forbidden
from burnish.inject.native.tracee import INT3, Mapping
from burnish.inject.native.translate import (
    BLOCK_BYTES,
    CACHE_SIZE,
    INSIDE,
    OUTSIDE,
    TABLE,
    TARGET,
    VARIABLES,
    CachedBlock,
    Need,
    Translator,
)

UNLIMITED = 1 << 55
COUNTERS = struct.Struct("<qq")


class InstructionCounter:
    """One cache of counted code, shared by all the forks of a program."""

    def __init__(self, executable: str) -> None:
        #: The program inherits this descriptor, and can reach it only through `attach`.
        self.descriptor = os.memfd_create("burnish-counter")
        os.ftruncate(self.descriptor, CACHE_SIZE)
        self._cache = mmap.mmap(self.descriptor, CACHE_SIZE)
        self.translator = Translator(self._cache)
        self.in_scope: Callable[[int], bool] = lambda _address: True
        self.executable = executable
        self.has_delivered_signal = False
        self._mappings: list[Mapping] = []

    def close(self) -> None:
        self._cache.close()
        os.close(self.descriptor)

    def attach(self, process: ConfinedProcess) -> None:
        """Map the cache into a process. Its forks do not inherit it, so trials run in a clean address space."""
        call, fixed = process.tracee.call, MAP_FIXED_NOREPLACE
        call(Syscall.MMAP, TABLE, CACHE_SIZE, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_SHARED | fixed, self.descriptor)
        private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | fixed
        call(Syscall.MMAP, VARIABLES, PAGE, mmap.PROT_READ | mmap.PROT_WRITE, private, -1)
        call(Syscall.MADVISE, VARIABLES, PAGE + CACHE_SIZE, mmap.MADV_DONTFORK)

    def counters(self, process: ConfinedProcess) -> tuple[int, int]:
        """What is left of the instructions that `run` allowed, inside the scope and outside."""
        inside, outside = COUNTERS.unpack(process.tracee.peek(INSIDE, COUNTERS.size))
        return inside, outside

    def run(self, process: ConfinedProcess, inside: int, outside: int = UNLIMITED) -> CachedBlock:
        """Run until a block would exceed one of the two allowances, and stop before it, at its original address.

        An `Ending` is raised if the program gets there first.
        """
        tracee, translator = process.tracee, self.translator
        tracee.poke(INSIDE, COUNTERS.pack(inside, outside))
        address = tracee.registers().rip
        while True:
            tracee.jump(self._block(process, address).entry)
            stop = process.advance()
            stopped_at = tracee.registers().rip
            trap = translator.traps.get(stopped_at) if stop == signal.SIGTRAP else None
            if trap is None:
                address = self._step(process, translator.original_address(stopped_at), stop)
            elif trap.need is Need.COUNTER:
                tracee.jump(trap.address)
                return translator.blocks[trap.address]
            elif trap.need is Need.STEP:
                address = self._step(process, trap.address)
            else:
                address = trap.address if trap.need is Need.LINK else int.from_bytes(tracee.peek(TARGET, 8), "little")
                if not self._mapping(process, address):
                    address = self._step(process, address)
                elif trap.need is Need.LINK:
                    translator.link(stopped_at, self._block(process, address))
                else:
                    translator.publish(self._block(process, address))

    def locate(self, process: ConfinedProcess, address: int) -> tuple[str, int]:
        """The file that holds a counted instruction, and the instruction's distance from that file's first mapping."""
        mapping = self._mapping(process, address)
        assert mapping
        return mapping.path, address - next(each.start for each in self._mappings if each.path == mapping.path)

    def _step(self, process: ConfinedProcess, address: int, pending: int = 0) -> int:
        """Run one instruction in place, or enter a signal's handler. Returns the address that is next."""
        process.tracee.jump(address)
        if not pending and process.tracee.peek(address, 1) == INT3:
            pending = process.advance()
        self.has_delivered_signal |= bool(pending)
        while (pending := process.advance(pending, step=True)) != signal.SIGTRAP:
            self.has_delivered_signal = True
        return int(process.tracee.registers().rip)

    def _mapping(self, process: ConfinedProcess, address: int) -> Mapping | None:
        def search() -> Mapping | None:
            found = (each for each in self._mappings if each.start <= address < each.end and "x" in each.permissions)
            return next(found, None)

        if not search():
            self._mappings = process.tracee.mappings()
        return search()

    def _block(self, process: ConfinedProcess, address: int) -> CachedBlock:
        if address in self.translator.blocks:
            return self.translator.blocks[address]
        mapping = self._mapping(process, address)
        if not mapping or "w" in mapping.permissions or not mapping.path.startswith("/"):
            raise Forbidden("runs code that comes from no file")
        code = process.tracee.peek(address, min(BLOCK_BYTES, mapping.end - address))
        counter = INSIDE if self.in_scope(address) else OUTSIDE
        return self.translator.translate(address, code, counter, own=mapping.path == self.executable)
