"""Runs an image under QEMU, and repeats a trial there with the flip set from gdb.

A repeat is judged by the rules of docs/firmware.md, from what QEMU alone reports: its exit status, its trace of
writes to devices, and its count of instructions.
"""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.firmware_suites.images import Processor
from burnish.inject.emulated.golden_run import SLACK_EVENTS, SLACK_INSTRUCTIONS
from burnish.inject.emulated.injector import EmulatedInjector
from burnish.inject.faults import MEMORY, Flip
from burnish.inject.golden_run import FAULT_HANDLER, HANG_FACTOR, Verdict
from burnish.inject.trials import Trial

#: Ample for the instructions that a trial may run: a whole run takes milliseconds.
HANG_SECONDS = 3
_LOOKAHEAD = 1 << 17
_WRITE = re.compile(r"addr (\w+) value (\w+) size (\d) name '(.*)'")
#: Writes to these are no output. Bit-banding makes its own access to the byte.
_PROCESSORS_OWN = ("bitband", "nvic", "v7m_systick", "systick", "riscv.aclint")


class QemuRun(NamedTuple):
    #: How it failed, unless it exited.
    failure: Verdict | None
    status: int
    writes: list[tuple[str, ...]]
    #: At the last breakpoint.
    instructions: int


def _command(processor: Processor, image: Path, serial: Path) -> list[str | Path]:
    return [*processor.qemu, "-display", "none", "-monitor", "none", "-serial", f"file:{serial}", "-kernel", image]


def boot(processor: Processor, image: Path, scratch: Path) -> tuple[int, bytes]:
    """The exit status, and the serial port's output."""
    done = subprocess.run(_command(processor, image, scratch / "serial"), check=False, timeout=60)
    return done.returncode, (scratch / "serial").read_bytes()


class Repeater:
    """Repeats an injector's trials. The image must take no interrupts, which QEMU would deliver at other moments."""

    def __init__(self, processor: Processor, injector: EmulatedInjector, scratch: Path) -> None:
        self._processor, self._injector, self._scratch = processor, injector, scratch
        self._image = Path(injector.golden_run.binary.path)
        symbols = {symbol.name: symbol.start for symbol in injector.golden_run.binary.symbols}
        # The start-up code for RISC-V sets no trap handler, so exceptions go to address 0.
        self._failures = {symbols.get("Default_Handler", 0): Verdict.CRASH}
        for name, verdict in (("abort", Verdict.CRASH), (FAULT_HANDLER, Verdict.DETECTED)):
            if name in symbols:
                self._failures[symbols[name]] = verdict
        self._golden = self._run([])
        assert self._golden.instructions and not self._golden.failure

    def repeat(self, trial: Trial) -> Verdict:
        assert trial.flip
        waypoints = _waypoints(self._injector, self._injector.whole_run_moment(trial.moment))
        hops = [command for address in waypoints for command in (f"tbreak *{address}", "continue")]
        run, golden = self._run([*hops, _assignment(trial.flip)]), self._golden
        if run.instructions > HANG_FACTOR * golden.instructions + SLACK_INSTRUCTIONS:
            return Verdict.HANG
        if len(run.writes) > HANG_FACTOR * len(golden.writes) + SLACK_EVENTS:
            return Verdict.HANG
        is_right = (run.status, run.writes) == (golden.status, golden.writes)
        return run.failure or (Verdict.MASKED if is_right else Verdict.CORRUPTION)

    def _run(self, preparation: list[str]) -> QemuRun:
        """Run to the end, after these commands of gdb's."""
        socket, script, trace = (self._scratch / name for name in ("gdb.socket", "script", "trace"))
        script.write_text("\n".join([f"target remote {socket}", *preparation, *self._commands_to_finish()]))
        socket.unlink(missing_ok=True)
        emulator = _command(self._processor, self._image, self._scratch / "serial")
        emulator += ["-S", "-gdb", f"unix:{socket},server=on,wait=off", "-trace", "memory_region_ops_write"]
        # QEMU tells its count of instructions only while it records.
        emulator += ["-D", trace, "-icount", f"shift=0,rr=record,rrfile={self._scratch / 'recording'}"]
        debugger = ["gdb-multiarch", "-batch", "-nx", "--readnever", "-x", script, self._image]
        with subprocess.Popen(emulator, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as qemu:
            try:
                while not socket.exists() and qemu.poll() is None:
                    time.sleep(0.01)
                with subprocess.Popen(debugger, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as gdb:
                    assert gdb.stdout
                    assert "prepared\n" in gdb.stdout, "gdb has not reached the trial's moment"
                    try:
                        status = qemu.wait(HANG_SECONDS)
                    except subprocess.TimeoutExpired:
                        qemu.kill()
                        return QemuRun(Verdict.HANG, 0, [], 0)
                    said = gdb.stdout.read()
            finally:
                qemu.kill()
        failure = Verdict.CRASH if status < 0 else None  # QEMU aborts when a Cortex-M locks up.
        if stop := re.search(r"failed at (\d+)", said):
            failure = self._failures[int(stop[1])]
        writes = [each for each in _WRITE.findall(trace.read_text()) if not each[-1].startswith(_PROCESSORS_OWN)]
        return QemuRun(failure, status, writes, max(map(int, re.findall(r"count = (\d+)", said)), default=0))

    def _commands_to_finish(self) -> list[str]:
        """Print the count of instructions at a failure, and just before the instruction that exits."""
        last = int(self._injector.golden_run.liveness.addresses[-1])
        return [
            *(f"break *{address}" for address in [*self._failures, last]),
            *(r"echo prepared\n", "continue", "monitor info replay"),
            *(f"while (unsigned)$pc == {last}", "continue", "monitor info replay", "end"),
            *(r'printf "failed at %u\n", $pc', "kill"),
        ]


def _waypoints(injector: EmulatedInjector, moment: int) -> Iterator[int]:
    """Addresses such that running to each in turn ends at the moment. Each hop goes as far as one breakpoint can."""
    liveness, now = injector.golden_run.liveness, 0
    while now < moment:
        ahead = liveness.addresses[now + 1 : min(moment, now + _LOOKAHEAD) + 1]
        addresses, firsts = np.unique(ahead, return_index=True)
        hop = int(firsts[~np.isin(addresses, list(liveness.inseparable))].max())
        yield int(ahead[hop])
        now += hop + 1


def _assignment(flip: Flip) -> str:
    place = f"*(unsigned char *){flip.location}" if flip.target in MEMORY else f"${flip.location}"
    return f"set var {place} = (unsigned){place} ^ {1 << flip.bit}u"
