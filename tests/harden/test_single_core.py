"""`-fharden-memory=single-core`: what an interrupt shares has copies, and no interrupt finds them half written."""

from pathlib import Path

import pytest

from burnish import api
from burnish.errors import InputError
from burnish.inject.golden_run import Verdict
from tests.inject.emulated.support import BOARDS, EXAMPLE, PRELUDE, injector, link, words_written
from tests.support.compile import write

FILES = [Path(__file__).parent / "tasks.c", EXAMPLE / "reset.c"]
MODES = {"cortex-m3": "detect", "rv32imac": "correct"}


@pytest.fixture(scope="module", params=MODES)
def firmware(request, tmp_path_factory):
    """The mode, and a run under interrupts. A false alarm fails here."""
    board, mode = request.param, MODES[request.param]
    image = tmp_path_factory.mktemp(board) / "image.elf"
    flags = [*BOARDS[board], "-O1", "-w", "-ffreestanding", f"-I{EXAMPLE}", f"-L{EXAMPLE}", f"-T{board}.ld"]
    flags += [f"-fharden={mode}", "-fharden-memory=single-core", "-DROUNDS=150"]
    assert api.cc([*flags, *FILES, "-o", image]).status == 0
    return mode, injector(image, api.board(until="board_exit", interrupts=["11:2003"])).golden_run


def test_interrupts_raise_no_false_alarm(firmware):
    (ticks,) = words_written(firmware[1])
    assert ticks > 60


def flipped(run, name, offset, delay=0):
    (symbol,) = (each for each in run.binary.symbols if each.name == name)
    run.go_to(run.liveness.boundary(run.length // 2 + delay))
    run.machine.engine.flip_byte(symbol.start + offset, 4)
    outcome = run.finish(may_rejoin=False)
    return run.judge(outcome)[0], outcome.corrections


@pytest.mark.parametrize("name", ["ticks", "events", "raced", "latest", "limits", "pool"])
def test_a_flip_in_shared_data_is_seen(firmware, name):
    """At some moments a store overwrites it first."""
    mode, run = firmware
    outcomes = (flipped(run, name, 1, delay) for delay in range(0, 100, 7))
    assert any(verdict is Verdict.DETECTED if mode == "detect" else count == 1 for verdict, count in outcomes)


def test_a_byte_that_is_not_protected_may_change(firmware):
    verdict, corrections = flipped(firmware[1], "pool", 41)
    assert verdict is not Verdict.DETECTED
    assert not corrections


def test_other_code_may_fill_and_write_an_object_that_is_protected_in_part(tmp_path):
    """Start-up code steps through all copies of `pool`, which `ticks` follows. A staged load has no reload."""
    source = """
        #include <burnish.h>
        extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
        volatile uint32_t ticks;
        char pool[63] = "abcdefgh";
        BURNISH_HARDEN("staged(2,2)") static char peek(void) { return pool[20]; }
        BURNISH_EXEMPT __attribute__((noinline)) static void poke(char *byte) { *byte = 7; }
        void reset(void) {
          for (uint32_t *to = bss_start; to < bss_end; to++) *to = 0;
          for (uint32_t *to = data_start, *from = data_image; to < data_end;) *to++ = *from++;
          REGISTER(0x50000004) = (uint32_t)pool;
          burnish_protect(pool, 8), poke(pool + 20);
          OUTPUT = ticks, OUTPUT = peek(), board_exit(0);
        }"""
    files = [write(tmp_path, "main.c", PRELUDE + source), EXAMPLE / "cortex-m3.c"]
    image = link(tmp_path / "image.elf", "cortex-m3", "-fharden-memory=single-core", *files)
    assert words_written(injector(image).golden_run) == [0, 7]


def test_it_is_only_for_firmware(tmp_path):
    with pytest.raises(InputError, match="is for Cortex-M and RISC-V firmware"):
        api.harden(write(tmp_path, "test.c", "int cell;"), api.Hardening(single_core=True))
