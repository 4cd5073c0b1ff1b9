"""Small images for the emulator, on the start-up code of the example project."""

from pathlib import Path

from burnish import api
from burnish.inject.emulated.injector import EmulatedInjector
from burnish.inject.emulated.peripherals import WRITE
from tests.driver.support import burnish_cc
from tests.support.compile import write

EXAMPLE = Path(__file__).parents[3] / "examples" / "firmware"
BOARDS = {
    "cortex-m3": ["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"],
    "rv32imac": ["--target=riscv32-unknown-elf", "-march=rv32imac"],
}
#: Programs may use these, besides board.h.
PRELUDE = r"""
#include "board.h"
#define OUTPUT REGISTER(0x50000000)
"""


def link(image, board, *words):
    flags = [*BOARDS[board], "-O1", "-g", "-w", "-ffreestanding", f"-I{EXAMPLE}", f"-L{EXAMPLE}", f"-T{board}.ld"]
    done = burnish_cc(*flags, *words, "-o", image)
    assert done.returncode == 0, done.stderr
    return image


def build(folder, board, source, *flags):
    """An image whose `main` is in `source`."""
    files = [write(folder, "main.c", PRELUDE + source), EXAMPLE / "reset.c", EXAMPLE / f"{board}.c"]
    return link(folder / f"{board}.elf", board, *files, *flags)


def example_board(board, **options):
    return api.board(peripherals=EXAMPLE / f"{board}.peripherals", **options)


def injector(image, board=None, **options):
    return EmulatedInjector(api.experiment(image, board=board, **options), None)


def words_written(run):
    """What the golden run has stored in OUTPUT."""
    return [value for address, _, value in WRITE.iter_unpack(run.outcome.output.writes) if address == 0x50000000]
