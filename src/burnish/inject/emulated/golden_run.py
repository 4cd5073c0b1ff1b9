"""The fault-free (golden) run of an image: its trace, checkpoints along it, and the judging of faulty runs by it."""

import hashlib
import time
from bisect import bisect_right
from pathlib import Path
from typing import NamedTuple

import numpy as np

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inject.binary import Binary
from burnish.inject.emulated.ending import Detected, Finished, FirmwareEnding, Halted, Hung, ProgramCrashed
from burnish.inject.emulated.fault_space import addresses_in
from burnish.inject.emulated.image import read_image
from burnish.inject.emulated.liveness import DynamicLiveness
from burnish.inject.emulated.machine import FirmwareOutput, Microcontroller, Snapshot, initial_stack
from burnish.inject.emulated.peripherals import serial_port, text_written
from burnish.inject.emulated.processor import NEVER
from burnish.inject.experiment import Board
from burnish.inject.golden_run import CORRECTIONS, DEFAULT_TIMEOUT, DETECTION, FAULT_HANDLER, HANG_FACTOR, Verdict

SLACK_INSTRUCTIONS, SLACK_EVENTS = 20_000, 1000
#: These bound the size of the trace, which gets a new piece at each interrupt.
MOST_INSTRUCTIONS, MOST_PIECES = 50_000_000, 200_000
MOST_CHECKPOINTS, CHECKPOINT_BYTES, LEAST_SPACING = 256, 1 << 27, 500
#: The golden run looks at its limits this often.
_SLICE = 1 << 12
#: The verdict on a run that does not end as the golden run does.
_FAILURES = {ProgramCrashed: Verdict.CRASH, Hung: Verdict.HANG, Halted: Verdict.HANG, Finished: Verdict.CORRUPTION}


class EmulatedRun(NamedTuple):
    ending: FirmwareEnding
    output: FirmwareOutput
    corrections: int


class _Rejoined(Exception):
    """The rest of the run is the golden run's, and would complete this output."""

    def __init__(self, output: FirmwareOutput) -> None:
        self.output = output


class GoldenRun:
    def __init__(self, binary: Binary, board: Board, timeout: float | None = None) -> None:
        self.binary = binary
        self.image = read_image(binary, board)
        if not self.image.is_arm and not board.ram:
            self.image = self.image.with_stack(initial_stack(self.image, board))
        self.counter = binary.variable(CORRECTIONS)
        endings = _endings(binary, board)
        self._trace(Microcontroller(self.image, board, endings), timeout or DEFAULT_TIMEOUT)
        # The trace has no mirrors, so that each byte has one address in it. Only faulty runs can reach them.
        self.machine = Microcontroller(self.image.with_mirrors(board.mirrors), board, endings)
        self._make_checkpoints()
        self._port = serial_port(self.outcome.output.writes)
        self._ram_addresses = addresses_in(self.image.ram)

    def _trace(self, machine: Microcontroller, timeout: float) -> None:
        trace, deadline = machine.engine.start_trace(), time.process_time() + timeout
        try:
            while machine.now < MOST_INSTRUCTIONS and len(trace.addresses) < MOST_PIECES:
                if time.process_time() > deadline:
                    raise self._error(f"it takes more than {timeout:g} s; see --timeout and --until")
                machine.run(machine.now + _SLICE)
        except FirmwareEnding as ending:
            self.outcome = self._outcome(machine, ending)
        else:
            raise self._error(f"it has not ended after {machine.now:,} instructions; say where it should with --until")
        if isinstance(self.outcome.ending, Detected) or self.outcome.corrections:
            raise self._error("it reports a fault")
        if not isinstance(self.outcome.ending, Finished):
            place = self.binary.describe(machine.engine.last_address) if machine.now else "its entry"
            raise self._error(f"at {place}, it {self.outcome.ending}")
        if not machine.now:
            raise self._error("it ends before its first instruction")
        if self.outcome.ending.status is None and not any(self.outcome.output):
            raise self._error(f"it {self.outcome.ending} with no output by which a trial could be judged")
        self.status, self.length = self.outcome.ending.status or 0, machine.now
        self.liveness = DynamicLiveness(trace, machine.processor.instruction_set, machine.engine.peek)

    def _make_checkpoints(self) -> None:
        machine = self.machine
        count = max(1, min(MOST_CHECKPOINTS, CHECKPOINT_BYTES // max(1, len(machine.engine.ram))))
        self._checkpoints = []
        try:
            for moment in range(0, self.length, max(LEAST_SPACING, -(-self.length // count))):
                machine.run(moment)
                if machine.now < self.length:
                    self._checkpoints.append(machine.save())
            machine.run(self.length + 1)
        except FirmwareEnding as ending:
            is_same = (str(ending), machine.output) == (str(self.outcome.ending), self.outcome.output)
        else:
            is_same = False
        if not is_same or machine.now != self.length:
            raise self._error("it does not do the same when it is run again")
        self._moments = [each.engine.now for each in self._checkpoints]
        machine.peripherals.pages = machine.peripherals.pages_in_use()
        machine.most_events = HANG_FACTOR * machine.events + SLACK_EVENTS

    def _error(self, cause: str) -> InputError:
        return InputError(f"cannot inject faults: without any, {cause}", Position(self.binary.path))

    def _outcome(self, machine: Microcontroller, ending: FirmwareEnding) -> EmulatedRun:
        counter = machine.engine.read(self.counter, 4) if self.counter and isinstance(ending, Finished) else b""
        return EmulatedRun(ending.with_traceback(None), machine.output, int.from_bytes(counter, "little"))

    def fingerprints(self) -> tuple[str, str]:
        """Digests of the image, and of its behaviour."""
        behaviour = repr((self.image.flash, self.image.ram, str(self.outcome.ending), self.outcome.output)).encode()
        return hashlib.sha256(read_bytes(Path(self.binary.path))).hexdigest(), hashlib.sha256(behaviour).hexdigest()

    def go_to(self, moment: int) -> None:
        self.machine.restore(self._checkpoints[bisect_right(self._moments, moment) - 1])
        self.machine.run(moment)

    def finish(self, may_rejoin: bool) -> EmulatedRun:
        """Run the machine to its end. With `may_rejoin`, skip the stretches in which it follows the golden run."""
        machine, stride = self.machine, 1
        index = bisect_right(self._moments, machine.now) if may_rejoin else len(self._moments)
        try:
            while index < len(self._moments):
                machine.run(self._moments[index])
                reached = self._skip_from(index)
                # Most faults that die out do so soon, so the comparisons grow rarer.
                index, stride = (reached + 1, 2) if reached > index else (index + stride, 2 * stride)
            machine.run(HANG_FACTOR * self.length + SLACK_INSTRUCTIONS)
            raise Hung("runs for too long")
        except _Rejoined as rejoined:
            return self.outcome._replace(output=rejoined.output)
        except FirmwareEnding as ending:
            return self._outcome(machine, ending)

    def _skip_from(self, index: int) -> int:
        """Compare the machine with a checkpoint, and return the index of the last one that it is sure to match as well.

        If only bytes of RAM differ, it does what the golden run does until that reads one of them. So it is put
        into the last checkpoint before that read, with those bytes and its own output.
        """
        machine, checkpoint = self.machine, self._checkpoints[index]
        if not self._agrees_outside_ram(checkpoint):
            return index
        changed = np.flatnonzero(machine.engine.ram != checkpoint.engine.ram)
        reads = self.liveness.next_reads(self._ram_addresses[changed], machine.now)
        live, first_read = changed[reads != NEVER], int(reads.min(initial=NEVER))
        if first_read == NEVER:
            raise _Rejoined(_continued(machine.output, checkpoint.output, self.outcome.output))
        reached = bisect_right(self._moments, first_read) - 1
        if reached > index:
            later = self._checkpoints[reached]
            ram = later.engine.ram.copy()
            ram[live] = machine.engine.ram[live]
            output = _continued(machine.output, checkpoint.output, later.output)
            events = machine.events + later.events - checkpoint.events
            machine.restore(later._replace(engine=later.engine._replace(ram=ram), output=output, events=events))
        return reached

    def _agrees_outside_ram(self, checkpoint: Snapshot) -> bool:
        machine, moment = self.machine, checkpoint.engine.now
        if machine.now != moment or machine.processor.pc != self.liveness.addresses[moment]:
            return False
        (followed, others), (expected, expected_others) = machine.processor.read_registers(), checkpoint.registers
        differing = (slot for slot, value in enumerate(followed) if value != expected[slot])
        is_any_live = any(self.liveness.live_range(slot, moment) for slot in differing)
        return not is_any_live and others == expected_others and machine.devices() == checkpoint.devices

    def judge(self, outcome: EmulatedRun) -> tuple[Verdict, str]:
        """The verdict, and words that complete "the program ..."."""
        ending, golden = outcome.ending, self.outcome
        if isinstance(ending, Detected):
            return Verdict.DETECTED, str(ending)
        if outcome.output != golden.output and (alarm := DETECTION.search(self.text(outcome.output))):
            return Verdict.DETECTED, alarm[0].decode(errors="replace")[:200]
        if str(ending) != str(golden.ending):
            return _FAILURES[type(ending)], str(ending)
        if outcome.output != golden.output:
            place = "its peripherals" if outcome.output.console == golden.output.console else "the console"
            return Verdict.CORRUPTION, f"writes something else to {place}"
        return Verdict.MASKED, ""

    def text(self, output: FirmwareOutput) -> bytes:
        """What a terminal would show: the serial port's output, then that of semihosting."""
        return text_written(output.writes, self._port) + output.console


def _continued(own: FirmwareOutput, before: FirmwareOutput, after: FirmwareOutput) -> FirmwareOutput:
    """A run's own output, followed by what the golden run writes between two points."""
    return FirmwareOutput(
        own.console + after.console[len(before.console) :], own.writes + after.writes[len(before.writes) :]
    )


def _endings(binary: Binary, board: Board) -> dict[int, FirmwareEnding]:
    known = {FAULT_HANDLER: Detected(f"calls {FAULT_HANDLER}"), "abort": ProgramCrashed("aborts")}
    endings: dict[int, FirmwareEnding] = {each.start: known[each.name] for each in binary.symbols if each.name in known}
    return endings | ({binary.code_address(board.until): Finished(f"reaches {board.until}")} if board.until else {})
