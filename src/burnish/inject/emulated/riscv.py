"""RV32 on Unicorn: its registers, traps into machine mode, and the core-local interruptor (CLINT) with its timer."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import unicorn
from unicorn import riscv_const as rv

from burnish.inject.emulated.ending import Finished, ProgramCrashed
from burnish.inject.emulated.engine import Engine, Model
from burnish.inject.emulated.image import Image
from burnish.inject.emulated.processor import NEVER, Processor, Register, merged_into, next_multiple, part_of
from burnish.inject.emulated.rv32 import NAMES, RV32
from burnish.inject.experiment import PeriodicInterrupt
from burnish.inject.faults import FaultTarget

#: Where SiFive's cores and QEMU's boards have the CLINT's registers, and the device that ends a simulation.
MSIP, MTIMECMP, MTIME, FINISHER = 0x200_0000, 0x200_4000, 0x200_BFF8, 0x10_0000
_PASS, _FAIL = 0x5555, 0x3333

_SOFTWARE, _TIMER, _EXTERNAL, _INTERRUPT = 3, 7, 11, 1 << 31
_MACHINE_MODE = 3
#: The cause of an `ecall` is this plus the privilege level.
_CALL_FROM_USER = 8
#: Bits of mstatus.
_MIE, _MPIE, _MPP_SHIFT = 1 << 3, 1 << 7, 11
#: The instructions on both sides of an `ebreak` that calls the debugger.
_SEMIHOSTING = 0x4070_5013_0010_0073_01F0_1013
#: cycle, time, instret, mcycle and minstret. Adding `_UPPER_HALF` gives the rest of each.
_COUNTERS, _UPPER_HALF, _MIP = (0xC00, 0xC01, 0xC02, 0xB00, 0xB02), 0x80, 0x344
_WORD = 0xFFFF_FFFF

_X0, _PC, _STATUS, _PRIVILEGE = rv.UC_RISCV_REG_X0, rv.UC_RISCV_REG_PC, rv.UC_RISCV_REG_MSTATUS, rv.UC_RISCV_REG_PRIV
_CONTROL = [
    *(_PC, _STATUS, rv.UC_RISCV_REG_MIE, rv.UC_RISCV_REG_MTVEC, rv.UC_RISCV_REG_MSCRATCH),
    *(rv.UC_RISCV_REG_MEPC, rv.UC_RISCV_REG_MCAUSE, rv.UC_RISCV_REG_MTVAL),
]


@dataclass
class Clint:
    compare: int = 0
    #: What the program has added to the clock by writing to `MTIME`.
    offset: int = 0
    #: The pending interrupts other than the timer's, with a bit for each cause.
    raised: int = 0
    #: The clock's value up to which periodic interrupts have been raised.
    seen: int = 0

    def copy(self) -> "Clint":
        return replace(self)


def _float_bits(image: Image) -> int:
    extensions = re.findall(r"_([fd])\d", image.attributes.get("TAG_ARCH", ""))
    return 64 if "d" in extensions else 32 if extensions else 0


class RiscV(Processor[Clint]):
    instruction_set = RV32
    interrupt_numbers = range(_EXTERNAL, _EXTERNAL + 1)

    def __init__(
        self, engine: Engine, image: Image, clock: Callable[[], int], periodic: Sequence[PeriodicInterrupt]
    ) -> None:
        super().__init__(engine, image, clock, periodic)
        self.state = Clint()
        count = 16 if image.attributes.get("TAG_ARCH", "").startswith("rv32e") else 32
        floats = range(rv.UC_RISCV_REG_F0, rv.UC_RISCV_REG_F31 + 1) if _float_bits(image) else range(0)
        self.registers = [
            *(Register(FaultTarget.GENERAL, NAMES[slot], _X0 + slot, range(32), slot) for slot in range(1, count)),
            *(Register(FaultTarget.VECTOR, f"f{n}", each, range(_float_bits(image))) for n, each in enumerate(floats)),
            Register(FaultTarget.PC, "pc", _PC, range(1, 32)),
        ]
        self._read_general = engine.reader(range(_X0, _X0 + 32))
        self._read_control = engine.reader([*_CONTROL, *floats, *([rv.UC_RISCV_REG_FCSR] if floats else [])])
        self._read_masks = engine.reader([rv.UC_RISCV_REG_MIE, _STATUS])
        engine.set(_PRIVILEGE, _MACHINE_MODE)
        engine.set(_PC, image.entry)

    @staticmethod
    def model(image: Image) -> Model:
        cpu = rv.UC_CPU_RISCV32_SIFIVE_U34 if _float_bits(image) else rv.UC_CPU_RISCV32_SIFIVE_E31
        return Model(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32, cpu, _PC)

    @property
    def pc(self) -> int:
        return self._engine.get(_PC)

    def resume_address(self) -> int:
        return self.pc

    def flip(self, register: Register, bit: int) -> None:
        self._engine.set(register.number, self._engine.get(register.number) ^ 1 << bit)

    def read_registers(self) -> tuple[list[int], list[int]]:
        privilege = self._engine.get(_PRIVILEGE)
        return self._read_general(), [privilege, *self._as_machine(self._read_control)]

    def _as_machine(self, read: Callable[[], list[int]]) -> list[int]:
        """Unicorn reads control registers as the program would, which in user mode is not at all."""
        privilege = self._engine.get(_PRIVILEGE)
        if privilege == _MACHINE_MODE:
            return read()
        self._engine.set(_PRIVILEGE, _MACHINE_MODE)
        values = read()
        self._engine.set(_PRIVILEGE, privilege)
        return values

    def _enabled(self, heed_status: bool) -> int:
        """The interrupts that mie enables; with `heed_status`, only if they may be taken now."""
        enabled, status = self._as_machine(self._read_masks)
        is_masked = heed_status and not status & _MIE and self._engine.get(_PRIVILEGE) == _MACHINE_MODE
        return 0 if is_masked else enabled

    def unmasking_instructions(self) -> Iterable[int]:
        """Those that name mstatus or mie, and `mret`."""
        return self._image.find(0xFF80_007F, 0x3000_0073)

    def endless_loops(self) -> Iterable[int]:
        return [*self._image.find(0xFFFF, 0xA001), *self._image.find(_WORD, 0x6F)]

    def emulated_instructions(self) -> Iterable[int]:
        """Reads of the counters, for which Unicorn gives the host's time, and of mip."""
        numbers = [_MIP, *_COUNTERS, *(number + _UPPER_HALF for number in _COUNTERS)]
        return [address for number in numbers for address in self._image.find(0xFFF0_207F, number << 20 | 0x2073)]

    def emulate(self) -> None:
        pc = self.pc
        instruction = self._engine.peek(pc, 4)
        number, destination = instruction >> 20, instruction >> 7 & 31
        value = self._pending() if number == _MIP else self._clock() >> (32 if number & _UPPER_HALF else 0)
        if destination:
            self._engine.set(_X0 + destination, value & _WORD)
        self._engine.set(_PC, pc + 4)

    def load(self, address: int, size: int) -> int | None:
        value = self._clint_register(address)
        return None if value is None else part_of(value >> 8 * (address & 4), address, size) & _WORD

    def store(self, address: int, size: int, value: int) -> bool:
        if address == FINISHER and value & 0xFFFF in (_PASS, _FAIL):
            raise Finished.exit(value >> 16 if value & 0xFFFF == _FAIL else 0)
        whole, shift = self._clint_register(address), 8 * (address & 4)
        if whole is None:
            return False
        whole = whole & ~(_WORD << shift) | merged_into(whole >> shift, address, size, value) << shift
        if address & ~7 == MSIP:
            self.state.raised = self.state.raised & ~(1 << _SOFTWARE) | (whole & 1) << _SOFTWARE
        elif address & ~7 == MTIMECMP:
            self.state.compare = whole
        else:
            self.state.offset = whole - self._clock()
        return True

    def _clint_register(self, address: int) -> int | None:
        state = self.state
        registers = {MSIP: state.raised >> _SOFTWARE & 1, MTIMECMP: state.compare, MTIME: self._clock() + state.offset}
        return registers.get(address & ~7)

    def trap(self, number: int, semihost: Callable[[int, int], int]) -> None:
        if number not in range(_CALL_FROM_USER, _CALL_FROM_USER + _MACHINE_MODE + 1):
            raise ProgramCrashed("causes a fault exception")
        self._enter(_CALL_FROM_USER + self._engine.get(_PRIVILEGE), self._engine.last_address)

    def resume_after(self, semihost: Callable[[int, int], int]) -> bool:
        engine, address = self._engine, self._engine.last_address
        calls_debugger = engine.peek(address - 4, 12) == _SEMIHOSTING
        if calls_debugger:
            engine.set(rv.UC_RISCV_REG_A0, semihost(engine.get(rv.UC_RISCV_REG_A0), engine.get(rv.UC_RISCV_REG_A1)))
            engine.set(_PC, address + 4)
        return calls_debugger

    def take_interrupt(self) -> bool:
        state, clock = self.state, self._clock()
        for each in self._periodic:
            state.raised |= (next_multiple(each.period, state.seen) <= clock) << each.number
        state.seen = clock
        due = self._pending() and self._pending() & self._enabled(heed_status=True)
        if not due:
            return False
        cause = next(each for each in (_EXTERNAL, _SOFTWARE, _TIMER) if due >> each & 1)
        state.raised &= ~(1 << _EXTERNAL) if cause == _EXTERNAL else -1
        self._enter(_INTERRUPT | cause, self.pc)
        return True

    def _pending(self) -> int:
        return self.state.raised | (self._clock() + self.state.offset >= self.state.compare) << _TIMER

    def has_pending(self) -> bool:
        return bool(self._pending())

    def next_interrupt(self) -> int:
        return min((time for time in self._timers().values() if time > self._clock()), default=NEVER)

    def wake_time(self, only_if_taken: bool) -> int:
        enabled = self._enabled(heed_status=only_if_taken)
        if self._pending() & enabled:
            return self._clock()
        return min((time for cause, time in self._timers().items() if enabled >> cause & 1), default=NEVER)

    def _timers(self) -> dict[int, int]:
        times = {each.number: next_multiple(each.period, self.state.seen) for each in self._periodic}
        return {_TIMER: min(self.state.compare - self.state.offset, NEVER), **times}

    def _enter(self, cause: int, return_address: int) -> None:
        engine, privilege = self._engine, self._engine.get(_PRIVILEGE)
        engine.set(_PRIVILEGE, _MACHINE_MODE)
        status, vector = engine.get(_STATUS), engine.get(rv.UC_RISCV_REG_MTVEC)
        saved = (_MPIE if status & _MIE else 0) | privilege << _MPP_SHIFT
        engine.set(_STATUS, status & ~(_MIE | _MPIE | _MACHINE_MODE << _MPP_SHIFT) | saved)
        engine.set(rv.UC_RISCV_REG_MEPC, return_address)
        engine.set(rv.UC_RISCV_REG_MCAUSE, cause)
        engine.set(rv.UC_RISCV_REG_MTVAL, 0)
        is_vectored = vector & 1 and cause & _INTERRUPT
        engine.set(_PC, (vector & ~3) + (4 * (cause & ~_INTERRUPT) if is_vectored else 0))
