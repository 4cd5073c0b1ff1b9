from pathlib import Path

from burnish.inputs import Unit
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.lowering import Reading
from burnish.verify.frontend.sides import Side
from tests.support.cli import burnish_process
from tests.support.compile import build, run_program, write

PROGRAM = Path(__file__).with_name("scopes.c")


def test_a_correct_program_gains_no_undefined_behaviour_and_prints_the_same(tmp_path):
    """A lifetime that ended early, or a wrong check, would let the source excuse any target."""
    lowered = burnish_process("run", write(tmp_path, "lowered.ll", Side([Compiled(Unit(PROGRAM))]).as_ir(Reading())))
    native = run_program(build(tmp_path, PROGRAM.read_text()))
    assert (lowered.status, lowered.stdout) == (0, native.stdout), lowered.stderr
