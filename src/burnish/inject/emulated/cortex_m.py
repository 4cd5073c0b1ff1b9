"""Cortex-M on Unicorn: its registers, and exception entry and return as Armv7-M defines them."""

import struct
from collections.abc import Callable, Iterable, Sequence

import unicorn
from unicorn import arm_const as arm

from burnish.inject.emulated import nvic
from burnish.inject.emulated.ending import ProgramCrashed
from burnish.inject.emulated.engine import Engine, Model
from burnish.inject.emulated.image import Image
from burnish.inject.emulated.nvic import SystemControl
from burnish.inject.emulated.processor import NEVER, Processor, Register, merged_into, next_multiple, part_of
from burnish.inject.emulated.thumb import FLAG_BITS, THUMB
from burnish.inject.experiment import PeriodicInterrupt
from burnish.inject.faults import FaultTarget

#: QEMU's numbers for the exceptions that are no fault.
_SUPERVISOR_CALL, _BREAKPOINT, _EXCEPTION_RETURN = 2, 7, 8
_SEMIHOSTING, _YIELD, _WAIT_FOR_EVENT = 0xBEAB, 0xBF10, 0xBF20
_THUMB, _REALIGNED, _EXCEPTION_NUMBER, _NZCV = 1 << 24, 1 << 9, 0x1FF, 0xF << 28
#: Bits of CONTROL, and of the value to which a handler returns.
_UNPRIVILEGED, _PROCESS_STACK, _FLOAT_ACTIVE = 1, 2, 4
_TO_PROCESS_STACK, _TO_THREAD, _BASIC_FRAME, _RETURN_PREFIX = 4, 8, 16, 0xFFFF_FFE1

_SP, _LR, _PC = arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_PC
_XPSR, _IPSR, _CONTROL = arm.UC_ARM_REG_XPSR, arm.UC_ARM_REG_IPSR, arm.UC_ARM_REG_CONTROL
_GENERAL = [*range(arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R12 + 1), _SP, _LR]
_FLOAT = range(arm.UC_ARM_REG_S0, arm.UC_ARM_REG_S31 + 1)
_STACKED = [*_GENERAL[:4], arm.UC_ARM_REG_R12, _LR]
_STACKED_FLOAT = [*_FLOAT[:16], arm.UC_ARM_REG_FPSCR]
_BASIC_FRAME_SIZE, _FLOAT_FRAME_SIZE = 32, 104
#: On Cortex-M3 and M4, each of its words stands for one bit of the first megabyte of RAM.
_BIT_BAND, _RAM = range(0x2200_0000, 0x2400_0000), 0x2000_0000
#: A mask and a pattern for each instruction that needs an aligned address, and a mask for the number of its base.
_WORD_TRANSFERS = (
    (0xF000, 0xC000, 0x700),  # ldm, stm
    (0xFE40, 0xE800, 0xF),
    (0xFF40, 0xE940, 0xF),  # ldrd, strd
    (0xFF60, 0xE860, 0xF),
    (0x0E00_FF00, 0x0A00_ED00, 0xF),  # vldr, vstr, vldm, vstm
    (0x0E00_FF80, 0x0A00_EC80, 0xF),
)

#: By `Tag_CPU_arch`: Unicorn's model, and its CPUID. Armv7E-M gets the processor with the larger floating-point unit.
_M0, _M3 = (arm.UC_CPU_ARM_CORTEX_M0, 0x410C_C200), (arm.UC_CPU_ARM_CORTEX_M3, 0x410F_C231)
_M7, _M33 = (arm.UC_CPU_ARM_CORTEX_M7, 0x411F_C272), (arm.UC_CPU_ARM_CORTEX_M33, 0x410F_D213)
_MODELS = {10: _M3, 11: _M0, 12: _M0, 13: _M7, 16: _M33, 17: _M33}


def _core(image: Image) -> tuple[int, int]:
    return _MODELS.get(image.attributes.get("TAG_CPU_ARCH", 0), _M7)


class CortexM(Processor[SystemControl]):
    instruction_set = THUMB
    interrupt_numbers = range(240)

    def __init__(
        self, engine: Engine, image: Image, clock: Callable[[], int], periodic: Sequence[PeriodicInterrupt]
    ) -> None:
        super().__init__(engine, image, clock, periodic)
        self.state = SystemControl({nvic.VTOR: image.vectors, nvic.CPUID: _core(image)[1], nvic.CCR: 0x200})
        self._bit_band = _BIT_BAND if _core(image) in (_M3, _M7) else range(0)
        floats = _FLOAT if image.attributes.get("TAG_FP_ARCH") else range(0)
        self.registers = list(_registers(floats))
        masks = [arm.UC_ARM_REG_PRIMASK, arm.UC_ARM_REG_FAULTMASK, arm.UC_ARM_REG_BASEPRI]
        self._read_masks = engine.reader(masks)
        self._read_privileged = engine.reader([*masks, arm.UC_ARM_REG_MSP, arm.UC_ARM_REG_PSP])
        self._read_general = engine.reader([*_GENERAL, _PC])
        self._read_status = engine.reader([_XPSR, _CONTROL, *floats, *([arm.UC_ARM_REG_FPSCR] if floats else [])])
        self._read_position = engine.reader([_PC, _XPSR])
        engine.set(_SP, image.stack_top)
        engine.set(_LR, 0xFFFF_FFFF)
        engine.set(_PC, image.entry | 1)

    @staticmethod
    def model(image: Image) -> Model:
        # Before it calls a memory hook, Unicorn stores the state of the IT block, and never clears it again.
        outside_it_block = (arm.UC_ARM_REG_EPSR, _THUMB)
        return Model(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB, _core(image)[0], _PC, outside_it_block)

    @property
    def pc(self) -> int:
        return self._engine.get(_PC)

    def resume_address(self) -> int:
        pc, status = self._read_position()
        return pc | bool(status & _THUMB)

    def flip(self, register: Register, bit: int) -> None:
        value = self._engine.get(register.number) ^ 1 << bit
        self._engine.set(register.number, value | 1 if register.number == _PC else value)

    def read_registers(self) -> tuple[list[int], list[int]]:
        general, (status, *others) = self._read_general(), self._read_status()
        flags = [status >> bit & 1 for bit in FLAG_BITS.values()]
        return general + flags, [general[-1], status & ~_NZCV, *others, *self._privileged(self._read_privileged)]

    def _privileged(self, read: Callable[[], list[int]]) -> list[int]:
        """Unicorn reads these registers as the program would, so an unprivileged thread sees zeros."""
        if self.state.current or not self._engine.get(_CONTROL) & _UNPRIVILEGED:
            return read()
        self._engine.set(_IPSR, nvic.SVCALL)
        values = read()
        self._engine.set(_IPSR, 0)
        return values

    def unmasking_instructions(self) -> Iterable[int]:
        cpsie, msr = self._image.find(0xFFF0, 0xB660), self._image.find(0xD000_FFE0, 0x8000_F380)
        return [*cpsie, *msr]

    def endless_loops(self) -> Iterable[int]:
        return [*self._image.find(0xFFFF, 0xE7FE), *self._image.find(0xFFFF_FFFF, 0xBFFE_F7FF)]

    def aligned_accesses(self) -> dict[int, int]:
        bases = {}
        for mask, pattern, field in _WORD_TRANSFERS:
            for address, code in self._image.instructions(mask, pattern):
                base = [*_GENERAL, _PC][(code & field) // (field & -field)]
                if base not in (_SP, _PC):  # Addresses from these are always aligned.
                    bases[address] = base
        return bases

    def resume_after(self, semihost: Callable[[int, int], int]) -> bool:
        address = self._engine.last_address
        is_hint = self._engine.peek(address, 2) in (_YIELD, _WAIT_FOR_EVENT)
        if is_hint:
            self._engine.set(_PC, address + 2 | 1)
        return is_hint

    def load(self, address: int, size: int) -> int | None:
        if address in self._bit_band:
            byte, bit = _aliased_bit(address)
            return self._engine.read(byte, 1)[0] >> bit & 1
        if address not in nvic.PRIVATE_BUS:
            return None
        return part_of(self.state.read(address & ~3, self._clock()), address, size)

    def store(self, address: int, size: int, value: int) -> bool:
        if address in self._bit_band:
            byte, bit = _aliased_bit(address)
            self._engine.write(byte, bytes([self._engine.read(byte, 1)[0] & ~(1 << bit) | (value & 1) << bit]))
            return True
        if address not in nvic.PRIVATE_BUS:
            return False
        word = merged_into(self.state.words.get(address & ~3, 0), address, size, value)
        self.state.write(address & ~3, word, self._clock())
        return True

    def trap(self, number: int, semihost: Callable[[int, int], int]) -> None:
        engine = self._engine
        if number == _EXCEPTION_RETURN:
            self._return(self.resume_address())
        elif number == _SUPERVISOR_CALL:
            if not self._preempts(nvic.SVCALL, self._execution_priority()):
                raise ProgramCrashed("makes a supervisor call that cannot be taken")
            self.state.pending |= 1 << nvic.SVCALL
        elif number == _BREAKPOINT and engine.peek(self.pc, 2) == _SEMIHOSTING:
            engine.set(arm.UC_ARM_REG_R0, semihost(engine.get(arm.UC_ARM_REG_R0), engine.get(arm.UC_ARM_REG_R1)))
            engine.set(_PC, self.pc + 2 | 1)
        else:
            raise ProgramCrashed("runs into a breakpoint" if number == _BREAKPOINT else "causes a fault exception")

    def take_interrupt(self) -> bool:
        state, clock = self.state, self._clock()
        state.advance(clock)
        for each in self._periodic:
            state.pending |= (next_multiple(each.period, state.seen) <= clock) << nvic.FIRST_IRQ + each.number
        state.seen = clock
        if not self.has_pending() or not self._preempts(state.most_urgent(), self._execution_priority()):
            return False
        self._enter(state.most_urgent())
        return True

    def has_pending(self) -> bool:
        return bool(self.state.pending & self.state.enabled)

    def next_interrupt(self) -> int:
        return min(self._timers().values())

    def wake_time(self, only_if_taken: bool) -> int:
        state, threshold = self.state, self._execution_priority(heed_primask=only_if_taken)
        times = self._timers() | ({state.most_urgent(): self._clock()} if self.has_pending() else {})
        waking = (number for number in times if state.enabled >> number & 1 and self._preempts(number, threshold))
        return min((times[number] for number in waking), default=NEVER)

    def _timers(self) -> dict[int, int]:
        """When each of the timers' exceptions next becomes pending."""
        times = {nvic.FIRST_IRQ + each.number: next_multiple(each.period, self.state.seen) for each in self._periodic}
        return {nvic.SYSTICK: self.state.next_tick(), **times}

    def _preempts(self, number: int, threshold: int) -> bool:
        return self.state.group(self.state.priority(number)) < threshold

    def _execution_priority(self, heed_primask: bool = True) -> int:
        primask, faultmask, basepri = self._privileged(self._read_masks)
        boosted = self.state.group(basepri) if basepri else nvic.THREAD_PRIORITY
        return min(self.state.active_priority(), -1 if faultmask else 0 if primask and heed_primask else boosted)

    def _enter(self, number: int) -> None:
        engine, state = self._engine, self.state
        control, status, stack = engine.get(_CONTROL), engine.get(_XPSR), engine.get(_SP)
        has_floats = control & _FLOAT_ACTIVE
        frame = [*map(engine.get, _STACKED), self.pc, status | (_REALIGNED if stack & 4 else 0)]
        frame += map(engine.get, _STACKED_FLOAT if has_floats else ())
        stack = (stack & ~7) - (_FLOAT_FRAME_SIZE if has_floats else _BASIC_FRAME_SIZE)
        engine.write(stack, struct.pack(f"<{len(frame)}I", *frame))
        engine.set(_SP, stack)
        mode = 0 if state.current else _TO_THREAD | (_TO_PROCESS_STACK if control & _PROCESS_STACK else 0)
        engine.set(_LR, _RETURN_PREFIX | mode | (0 if has_floats else _BASIC_FRAME))
        engine.set(_XPSR, status & _NZCV | _THUMB | number)
        engine.set(_CONTROL, control & ~_FLOAT_ACTIVE)
        engine.set(_PC, int.from_bytes(engine.read((state.words[nvic.VTOR] & ~0x7F) + 4 * number, 4), "little"))
        state.pending &= ~(1 << number)
        state.active |= 1 << number
        state.current = number
        self._refresh_mode()

    def _return(self, code: int) -> None:
        engine, state = self._engine, self.state
        state.active &= ~(1 << state.current)
        is_nested = not code & _TO_THREAD
        if ~code & _RETURN_PREFIX or code & 2 or is_nested != bool(state.active) or (is_nested and code & 4):
            raise ProgramCrashed(f"returns from an exception to {code:#x}")
        if state.current != nvic.NMI:
            engine.set(arm.UC_ARM_REG_FAULTMASK, 0)
        # Only a privileged thread can choose its stack.
        unprivileged, has_floats = engine.get(_CONTROL) & _UNPRIVILEGED, not code & _BASIC_FRAME
        engine.set(_CONTROL, 0)
        engine.set(_IPSR, 0)
        process_stack = _PROCESS_STACK if code & _TO_PROCESS_STACK else 0
        engine.set(_CONTROL, unprivileged | process_stack | (_FLOAT_ACTIVE if has_floats else 0))
        stack, registers = engine.get(_SP), [*_STACKED, _PC, _XPSR, *(_STACKED_FLOAT if has_floats else ())]
        words = struct.unpack(f"<{len(registers)}I", engine.read(stack, 4 * len(registers)))
        frame = dict(zip(registers, words, strict=True))
        state.current = frame[_XPSR] & _EXCEPTION_NUMBER
        if not state.active >> state.current & 1 if is_nested else state.current:
            raise ProgramCrashed("returns from an exception with a damaged frame")
        size = _FLOAT_FRAME_SIZE if has_floats else _BASIC_FRAME_SIZE
        engine.set(_SP, stack + size | (4 if frame[_XPSR] & _REALIGNED else 0))
        for register, word in frame.items():
            engine.set(register, word)
        engine.set(arm.UC_ARM_REG_APSR_G, frame[_XPSR])
        self._refresh_mode()

    def _refresh_mode(self) -> None:
        """Unicorn caches the mode for its translator, and renews that on a write to this view of the flags."""
        self._engine.set(arm.UC_ARM_REG_APSR_NZCV, self._engine.get(_XPSR))


def _aliased_bit(address: int) -> tuple[int, int]:
    offset, bit = divmod((address - _BIT_BAND.start) // 4, 8)
    return _RAM + offset, bit


def _registers(floats: range) -> Iterable[Register]:
    """The two lowest bits of the stack pointer, and the lowest of the program counter, do not exist."""
    for slot, number in enumerate(_GENERAL):
        name = {_SP: "sp", _LR: "lr"}.get(number, f"r{slot}")
        yield Register(FaultTarget.GENERAL, name, number, range(2 if number == _SP else 0, 32), slot)
    for index, number in enumerate(floats):
        yield Register(FaultTarget.VECTOR, f"s{index}", number, range(32))
    for slot, bit in FLAG_BITS.items():
        yield Register(FaultTarget.FLAGS, "xpsr", _XPSR, range(bit, bit + 1), slot)
    yield Register(FaultTarget.PC, "pc", _PC, range(1, 32))
