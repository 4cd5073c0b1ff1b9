"""A Unicorn engine with exact instruction counts, memory that NumPy can see, and an optional trace."""

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import unicorn
from numpy.typing import NDArray
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from burnish.inject.emulated.ending import ProgramCrashed
from burnish.inject.emulated.hooks import ACCESS_FIELDS, MARK_SLOTS, HookState, Mark, compiled_hooks
from burnish.inject.emulated.image import ADDRESS_SPACE, Image, without

#: The longest run between two emptyings of the trace's buffers, and the most accesses that one instruction makes.
_TRACE_SLICE, _MOST_ACCESSES = 1 << 14, 40
#: Unicorn would reserve a gigabyte for the code that it generates.
_CODE_CACHE = 1 << 27
#: Unicorn stops at an address of the caller's choice. No instruction lies at an odd one.
_NOWHERE = ADDRESS_SPACE - 1
_READ = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint, ctypes.c_size_t)
_WRITE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint, ctypes.c_uint64, ctypes.c_size_t)
_FAULTS = {
    unicorn.UC_ERR_INSN_INVALID: "runs an undefined instruction",
    unicorn.UC_ERR_FETCH_PROT: "jumps to an address that holds no code",
    unicorn.UC_ERR_WRITE_PROT: "writes to flash",
}

Words = NDArray[np.uint32]
Bytes = NDArray[np.uint8]


class Model(NamedTuple):
    """A processor, in Unicorn's constants."""

    architecture: int
    mode: int
    cpu: int
    program_counter: int
    #: A register and a value for it, to be written after each hooked memory access.
    reset_after_access: tuple[int, int] = (0, 0)


class Bus(NamedTuple):
    """Serves all addresses outside flash and RAM. Its functions must not raise."""

    load: Callable[[int, int], int]
    store: Callable[[int, int, int], None]
    #: Whether a device gives a value at an address, which can then be fetched as code.
    has_value: Callable[[int], bool]


class EngineStop(NamedTuple):
    """Why a run ended, if not at its deadline or at a mark."""

    #: The number of an exception, in QEMU's terms.
    trap: int | None = None
    #: Words that complete "the program ...".
    fault: str | None = None
    #: Whether the fault is that Unicorn does not know the instruction at `last_address`.
    is_refused: bool = False
    is_waiting: bool = False


@dataclass
class Trace:
    """What a run did, in pieces. The emulator's own work, such as taking an interrupt, belongs to the last moment."""

    addresses: list[Words] = field(default_factory=list)
    #: Rows of `ACCESS_FIELDS`.
    accesses: list[Words] = field(default_factory=list)
    #: The moments at which the emulator may itself have read any register.
    barriers: list[int] = field(default_factory=list)


class EngineState(NamedTuple):
    now: int
    context: object
    ram: Bytes


class Engine:
    def __init__(self, model: Model, image: Image, bus: Bus) -> None:
        self._uc: Any = Uc(model.architecture, model.mode, model.cpu)
        self._uc.ctl_set_tcg_buffer_size(_CODE_CACHE)
        self._handle, self._model, self._image, self._bus = self._uc._uch, model, image, bus
        self._trap: int | None = None
        self.trace: Trace | None = None
        self._word = ctypes.c_uint64()
        self._word_pointer = ctypes.byref(self._word)
        self._map_memory()
        self._callbacks = (
            _READ(lambda _uc, offset, size, base: bus.load(base + offset, size)),
            _WRITE(lambda _uc, offset, size, value, base: bus.store(base + offset, size, value)),
        )
        for gap in self._gaps:
            reader, writer = self._callbacks
            _check(uclib.uc_mmio_map(self._handle, gap.start, len(gap), reader, gap.start, writer, gap.start))
        self._marks = np.zeros(MARK_SLOTS, np.uint8)
        self._ring = np.zeros(2 * _TRACE_SLICE, np.uint32)
        self.state = HookState(marks=self._marks.ctypes.data, ring=self._ring.ctypes.data)
        self._bases, self._aligned = np.zeros(MARK_SLOTS, np.uint32), set[int]()
        self.state.bases = self._bases.ctypes.data
        self.state.stop = _address_of(uclib.uc_emu_stop)
        self.state.read_register = _address_of(uclib.uc_reg_read)
        self.state.write_register = _address_of(uclib.uc_reg_write)
        self.state.reset_register, self.state.reset_value = model.reset_after_access
        self._add_hook(unicorn.UC_HOOK_CODE, "instruction", range(ADDRESS_SPACE))
        self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_trap)

    def _map_memory(self) -> None:
        image = self._image
        #: All the regions of RAM, end to end.
        self.ram: Bytes = np.zeros(sum(map(len, image.ram)), np.uint8)
        self._regions = [(span, np.zeros(len(span), np.uint8)) for span in image.flash]
        self._regions += [(span, self.ram[image.ram_index(span.start) :][: len(span)]) for span in image.ram]
        for span, content in self._regions:
            image.fill(span, content)
        self._regions += [(span, self._view(original.start, len(span))) for span, original in image.mirrors]
        self._gaps = without([range(ADDRESS_SPACE)], [span for span, _ in self._regions])
        self._writable = [*image.ram, *(span for span, original in image.mirrors if original in image.ram)]
        # Stores to executable memory are slow, so the rest of it becomes executable only when a run jumps there.
        self._with_code, self._entered = [*image.flash, *image.ram_with_code], list[range]()
        for span, content in self._regions:
            self._uc.mem_map_ptr(span.start, len(span), self._permissions(span), content.ctypes.data)

    def _permissions(self, span: range) -> int:
        writable = unicorn.UC_PROT_WRITE if span in self._writable or span in self._gaps else 0
        executable = unicorn.UC_PROT_EXEC if span in self._with_code or span in self._entered else 0
        return int(unicorn.UC_PROT_READ | writable | executable)

    def _allow_execution(self, address: int) -> bool:
        """Make the memory or device at an address executable until the next `restore`. False if nothing changes."""
        devices = self._gaps if self._bus.has_value(address) else []
        for span in [*(span for span, _ in self._regions), *devices]:
            if address in span and not self._permissions(span) & unicorn.UC_PROT_EXEC:
                self._entered.append(span)
                self._uc.mem_protect(span.start, len(span), self._permissions(span))
                return True
        return False

    def _add_hook(self, kinds: int, name: str, span: range) -> None:
        handle, function = ctypes.c_size_t(), compiled_hooks().address(name)
        state = ctypes.addressof(self.state)
        _check(uclib.uc_hook_add(self._handle, ctypes.byref(handle), kinds, function, state, span.start, span[-1]))

    def _on_trap(self, _uc: object, number: int, _data: object) -> None:
        self._trap = number
        self._uc.emu_stop()

    def mark(self, addresses: Iterable[int], mark: Mark) -> None:
        for address in addresses:
            self._marks[(address >> 1) % MARK_SLOTS] |= mark

    def require_alignment(self, bases: Mapping[int, int]) -> None:
        """Make the instructions at these addresses fault unless their base registers hold multiples of 4."""
        self.mark(bases, Mark.ALIGNED)
        self._aligned.update(bases)
        for address, register in bases.items():
            self._bases[(address >> 1) % MARK_SLOTS] = register

    def start_trace(self) -> Trace:
        """Only before the first run. The engine stays slow from then on."""
        self.trace = Trace()
        self._log = np.zeros((_TRACE_SLICE * _MOST_ACCESSES, len(ACCESS_FIELDS)), np.uint32)
        self.state.accesses, self.state.ring_mask = self._log.ctypes.data, len(self._ring) - 1
        for span in self._image.ram:
            self._add_hook(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, "access", span)
        return self.trace

    def run(self, address: int, deadline: int, heeded: Mark) -> EngineStop:
        """Run from `address` until `deadline` instructions have run in all, or to the end of that IT block."""
        state = self.state
        started = state.resumed = state.now
        state.deadline = min(deadline, started + _TRACE_SLICE) if self.trace else deadline
        state.heeded, state.stopped, self._trap = heeded, -1, None
        state.unaligned = _NOWHERE
        error = uclib.uc_emu_start(self._handle, address, _NOWHERE, 0, 0)
        if error == unicorn.UC_ERR_FETCH_PROT and self._allow_execution(self.get(self._model.program_counter)):
            stop = EngineStop()
        elif error:
            is_refused = error == unicorn.UC_ERR_INSN_INVALID and state.now > started
            stop = EngineStop(fault=_FAULTS.get(error, "causes a processor exception"), is_refused=is_refused)
        elif self._trap is not None:
            stop = EngineStop(trap=self._trap)
        elif state.stopped == state.now - 1 and self.get(self._model.program_counter) == self.last_address:
            stop = EngineStop()
            state.now -= 1  # The hook counted the instruction before which it stopped.
        else:
            stop = EngineStop(is_waiting=True)
        if self._has_run_unaligned(stop):
            stop = EngineStop(fault="transfers words at an unaligned address")
        if self.trace:
            self.trace.addresses.append(self._ring[np.arange(started, state.now) & state.ring_mask])
            self.trace.accesses.append(self._log[: state.access_count].copy())
            state.access_count = 0
        return stop

    def _has_run_unaligned(self, stop: EngineStop) -> bool:
        """The hook also checks the instruction before which it stops, and those that only share a marked one's slot."""
        address: int = self.state.unaligned
        return address in self._aligned and (stop != EngineStop() or address != self.get(self._model.program_counter))

    @property
    def last_address(self) -> int:
        """Of the instruction at which a run has just trapped, failed or begun to wait."""
        return int(self._ring[(self.state.now - 1) & self.state.ring_mask])

    def count(self, address: int) -> None:
        """Account for an instruction that the caller emulates."""
        self.state.now += 1
        if self.trace:
            self.trace.addresses.append(np.array([address], np.uint32))

    def note_register_use(self) -> None:
        if self.trace:
            self.trace.barriers.append(self.state.now - 1)

    def get(self, register: int) -> int:
        self._word.value = 0
        _check(uclib.uc_reg_read(self._handle, register, self._word_pointer))
        return self._word.value

    def set(self, register: int, value: int) -> None:
        self._word.value = value
        _check(uclib.uc_reg_write(self._handle, register, self._word_pointer))

    def reader(self, registers: Sequence[int]) -> Callable[[], list[int]]:
        """A function that reads these registers in one call."""
        count = len(registers)
        numbers, values = (ctypes.c_int * count)(*registers), (ctypes.c_uint64 * count)()
        pointers = (ctypes.c_void_p * count)(*(ctypes.addressof(values) + 8 * index for index in range(count)))

        def read() -> list[int]:
            _check(uclib.uc_reg_read_batch(self._handle, numbers, pointers, count))
            return values[:]

        return read

    def peek(self, address: int, size: int) -> int:
        """A look at code, which is no access by the program. Outside memory it is 0."""
        return int.from_bytes(self._view(address, size).tobytes(), "little")

    def read(self, address: int, size: int) -> bytes:
        """Read on the program's behalf."""
        return self._access(address, size, unicorn.UC_MEM_READ).tobytes()

    def write(self, address: int, data: bytes) -> None:
        if not any(address in span for span in self._writable):
            raise ProgramCrashed(f"writes to {address:#x}, outside RAM")
        self._access(address, len(data), unicorn.UC_MEM_WRITE)[:] = np.frombuffer(data, np.uint8)

    def _access(self, address: int, size: int, kind: int) -> Bytes:
        view = self._view(address, size)
        if len(view) < size:
            raise ProgramCrashed(f"uses {address + len(view):#x}, where there is no memory")
        if self.trace:
            self.trace.accesses.append(np.array([[max(self.state.now - 1, 0), address, size, kind]], np.uint32))
        return view

    def _view(self, address: int, size: int) -> Bytes:
        for span, content in self._regions:
            if address in span:
                return content[address - span.start :][:size]
        return self.ram[:0]

    def save(self) -> EngineState:
        return EngineState(self.state.now, self._uc.context_save(), self.ram.copy())

    def restore(self, saved: EngineState) -> None:
        self._uc.context_restore(saved.context)
        while self._entered:
            span = self._entered.pop()
            self._uc.ctl_remove_cache(span.start, span.stop)
            self._uc.mem_protect(span.start, len(span), self._permissions(span))
        for span in self._image.ram_with_code:
            self._forget_translations(span, saved.ram)
        self.ram[:] = saved.ram
        self.state.now = saved.now

    def flip_byte(self, address: int, mask: int) -> None:
        self._view(address, 1)[0] ^= mask
        if any(address in span for span in [*self._image.ram_with_code, *self._entered]):
            self._uc.ctl_remove_cache(address, address + 1)

    def _forget_translations(self, span: range, coming: Bytes) -> None:
        """Unicorn does not see RAM being restored, and would go on running what an earlier trial left there."""
        first = self._image.ram_index(span.start)
        changed = np.flatnonzero(self.ram[first : first + len(span)] != coming[first : first + len(span)])
        if len(changed):
            self._uc.ctl_remove_cache(span.start + int(changed[0]), span.start + int(changed[-1]) + 1)


def _address_of(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


def _check(status: int) -> None:
    if status:
        raise UcError(status)
