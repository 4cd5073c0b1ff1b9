"""An emulated microcontroller that runs to an exact moment, and whose whole state can be saved and restored.

A moment is the number of instructions executed. A run is the same wherever it is paused: at each moment the machine
has already taken the interrupts that are due, so the next instruction is the one at the program counter.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from burnish.errors import InputError
from burnish.inject.emulated.cortex_m import CortexM
from burnish.inject.emulated.ending import FirmwareEnding, Halted, Hung, ProgramCrashed
from burnish.inject.emulated.engine import Bus, Engine, EngineState, EngineStop
from burnish.inject.emulated.hooks import Mark
from burnish.inject.emulated.image import Image
from burnish.inject.emulated.peripherals import Peripherals
from burnish.inject.emulated.processor import NEVER, Copyable, Processor
from burnish.inject.emulated.riscv import RiscV
from burnish.inject.emulated.semihosting import Semihost
from burnish.inject.experiment import Board

#: How far start-up code may run before it must have used its stack.
_STACK_SEARCH = 50_000
_ALL_MARKS = Mark.STOP_BEFORE | Mark.STOP_AFTER


class FirmwareOutput(NamedTuple):
    console: bytes
    #: As in `Peripherals`.
    writes: bytes


class Devices(NamedTuple):
    """All that decides a run's future, other than registers and RAM."""

    processor: Copyable
    semihost: Semihost
    places: dict[int, int]
    slept: int


class Snapshot(NamedTuple):
    engine: EngineState
    #: As `Processor.read_registers` gives them.
    registers: tuple[list[int], list[int]]
    devices: Devices
    output: FirmwareOutput
    events: int


class Microcontroller:
    def __init__(self, image: Image, board: Board, endings: Mapping[int, FirmwareEnding]) -> None:
        """`endings` gives the addresses at which a run ends, and how."""
        kind: type[Processor[Any]] = CortexM if image.is_arm else RiscV
        for each in board.interrupts:
            if each.number not in kind.interrupt_numbers:
                first, last = kind.interrupt_numbers[0], kind.interrupt_numbers[-1]
                raise InputError(f"this processor has no interrupt {each.number}, only {first} to {last}")
        self.peripherals, self._semihost = Peripherals(board.peripherals), Semihost()
        self.engine = Engine(kind.model(image), image, Bus(self._load, self._store, self.peripherals.has_value))
        self._slept = 0
        self.processor = kind(self.engine, image, self._clock, board.interrupts)
        #: Exceptions, waits and accesses to devices. Each takes far longer to emulate than an instruction.
        self.events, self.most_events = 0, NEVER
        self._endings, self._ending_due = endings, list[FirmwareEnding]()
        self._loops, self._emulated = set(self.processor.endless_loops()), set(self.processor.emulated_instructions())
        self.engine.mark([*endings, *self._loops, *self._emulated], Mark.STOP_BEFORE)
        self.engine.mark(self.processor.unmasking_instructions(), Mark.STOP_AFTER)
        self.engine.require_alignment(self.processor.aligned_accesses())

    @property
    def now(self) -> int:
        return int(self.engine.state.now)

    def _clock(self) -> int:
        return self.now + self._slept

    def run(self, moment: int) -> None:
        """Run up to that moment, or to the end of the IT block in which it lies. A `FirmwareEnding` is raised."""
        engine, processor = self.engine, self.processor
        while self.now < moment:
            pc = processor.pc
            if pc in self._endings:
                raise self._endings[pc].with_traceback(None)
            if pc in self._emulated:
                engine.count(pc)
                processor.emulate()
            elif pc in self._loops:
                engine.count(pc)
                self._wait(pc, only_if_taken=True)
            else:
                deadline = min(moment, processor.next_interrupt() - self._slept)
                heeded = _ALL_MARKS if processor.has_pending() else Mark.STOP_BEFORE
                self._handle(engine.run(processor.resume_address(), deadline, heeded))
            while processor.take_interrupt():
                engine.note_register_use()
                self._count_event()

    def _handle(self, stop: EngineStop) -> None:
        if self._ending_due:
            raise self._ending_due[0]
        if stop.is_refused and self.processor.resume_after(self._serve):
            self._count_event()
        elif stop.fault:
            raise ProgramCrashed(stop.fault)
        elif stop.trap is not None:
            self._count_event()
            self.engine.note_register_use()
            self.processor.trap(stop.trap, self._serve)
        elif stop.is_waiting:
            self._wait(self.engine.last_address, only_if_taken=False)

    def _serve(self, operation: int, parameter: int) -> int:
        self.engine.note_register_use()
        return self._semihost.serve(self.engine, operation, parameter)

    def _wait(self, address: int, only_if_taken: bool) -> None:
        """Let the clock, but no instruction, run until an interrupt comes."""
        self._count_event()
        wake_time = self.processor.wake_time(only_if_taken)
        if wake_time >= NEVER:
            raise Halted(address)
        self._slept += max(0, wake_time - self._clock())

    def _count_event(self) -> None:
        self.events += 1
        if self.events > self.most_events:
            raise Hung("takes too many interrupts, or uses its devices too often")

    def _load(self, address: int, size: int) -> int:
        try:
            self._count_event()
            value = self.processor.load(address, size)
            return self.peripherals.load(address, size) if value is None else value
        except FirmwareEnding as ending:
            self._end_soon(ending)
            return 0

    def _store(self, address: int, size: int, value: int) -> None:
        if self._ending_due:
            return
        try:
            self._count_event()
            if self.processor.store(address, size, value):
                self.engine.state.deadline = 0  # An interrupt may now be due, or come at another time.
            else:
                self.peripherals.store(address, size, value)
        except FirmwareEnding as ending:
            self._end_soon(ending)

    def _end_soon(self, ending: FirmwareEnding) -> None:
        """No exception can pass through Unicorn, so it is raised once the instruction is over."""
        self._ending_due.append(ending)
        self.engine.state.deadline = 0

    @property
    def output(self) -> FirmwareOutput:
        return FirmwareOutput(self._semihost.console, bytes(self.peripherals.writes))

    def devices(self) -> Devices:
        semihost = replace(self._semihost, console=b"")
        return Devices(self.processor.state.copy(), semihost, dict(self.peripherals.places), self._slept)

    def save(self) -> Snapshot:
        return Snapshot(self.engine.save(), self.processor.read_registers(), self.devices(), self.output, self.events)

    def restore(self, snapshot: Snapshot) -> None:
        self.engine.restore(snapshot.engine)
        devices, output = snapshot.devices, snapshot.output
        self.processor.state, self._slept = devices.processor.copy(), devices.slept
        self._semihost = replace(devices.semihost, console=output.console)
        self.peripherals.places, self.peripherals.writes = dict(devices.places), bytearray(output.writes)
        self.events = snapshot.events
        self._ending_due.clear()


def initial_stack(image: Image, board: Board) -> int:
    """The stack pointer when start-up code first uses it, or 0."""
    machine = Microcontroller(image, board, {})
    instruction_set = machine.processor.instruction_set
    slot = instruction_set.stack_pointer
    with suppress(FirmwareEnding):
        while machine.now < _STACK_SEARCH:
            effect = instruction_set.def_use(machine.engine.peek(machine.processor.pc, 4))
            if effect.is_known and (effect.reads & ~effect.writes) >> slot & 1:
                break
            machine.run(machine.now + 1)
    return machine.processor.read_registers()[0][slot]
