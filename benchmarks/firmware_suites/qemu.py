"""Runs an image under QEMU, and repeats a trial there with the flip set from gdb."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.firmware_suites.images import Processor
from burnish.inject.emulated.injector import EmulatedInjector
from burnish.inject.faults import MEMORY, Flip
from burnish.inject.golden_run import FAULT_HANDLER, Verdict
from burnish.inject.trials import Trial

#: A whole run takes milliseconds.
HANG_SECONDS = 2
_LOOKAHEAD = 1 << 17


def _command(processor: Processor, image: Path, serial: Path) -> list[str | Path]:
    return [*processor.qemu, "-display", "none", "-monitor", "none", "-serial", f"file:{serial}", "-kernel", image]


def boot(processor: Processor, image: Path, scratch: Path) -> tuple[int, bytes]:
    """The exit status, and the serial port's output."""
    done = subprocess.run(_command(processor, image, scratch / "serial"), check=False, timeout=60)
    return done.returncode, (scratch / "serial").read_bytes()


def repeat(processor: Processor, injector: EmulatedInjector, trial: Trial, scratch: Path) -> Verdict:
    """The image must take no interrupts, which QEMU would deliver at other moments."""
    run, socket, serial = injector.golden_run, scratch / "gdb.socket", scratch / "serial"
    assert trial.flip
    symbols = {symbol.name: symbol.start for symbol in run.binary.symbols}
    # The start-up code for RISC-V sets no trap handler, so exceptions go to address 0.
    stops = {symbols.get("Default_Handler", 0): Verdict.CRASH, symbols.get("abort"): Verdict.CRASH}
    stops[symbols.get(FAULT_HANDLER)] = Verdict.DETECTED
    script = [f"target remote {socket}"]
    for address in _waypoints(injector, injector.whole_run_moment(trial.moment)):
        script += [f"tbreak *{address}", "continue"]
    script += [*(f"break *{each}" for each in stops if each is not None), _assignment(trial.flip), r"echo flipped\n"]
    (scratch / "script").write_text("\n".join([*script, "continue", r'printf "stopped at %u\n", $pc', "kill"]))
    socket.unlink(missing_ok=True)
    emulator = [*_command(processor, Path(trial.module), serial), "-S", "-gdb", f"unix:{socket},server=on,wait=off"]
    debugger = ["gdb-multiarch", "-batch", "-nx", "--readnever", "-x", scratch / "script", trial.module]
    with subprocess.Popen(emulator, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as qemu:
        try:
            while not socket.exists() and qemu.poll() is None:
                time.sleep(0.01)
            with subprocess.Popen(debugger, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as gdb:
                assert gdb.stdout
                assert "flipped\n" in gdb.stdout, "gdb has not reached the trial's moment"
                try:
                    status = qemu.wait(HANG_SECONDS)
                except subprocess.TimeoutExpired:
                    qemu.kill()
                    return Verdict.HANG
                _, has_stopped, address = gdb.stdout.read().partition("stopped at ")
        finally:
            qemu.kill()
    if has_stopped or status < 0:  # QEMU aborts when a Cortex-M locks up.
        return stops.get(int(address.split()[0]), Verdict.CRASH) if has_stopped else Verdict.CRASH
    is_right = (status, serial.read_bytes()) == (run.status, run.text(run.outcome.output))
    return Verdict.MASKED if is_right else Verdict.CORRUPTION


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
