"""Stand-in passes, and running the two compilers."""

import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from burnish.checker.witness import Step
from burnish.findings import Remark
from burnish.ir.debuginfo import function_position
from burnish.pass_manager import Proposal
from burnish.passes.pipeline import Entry
from burnish.toolchain.clang import clang_command

BURNISH_CC = str(Path(sysconfig.get_path("scripts"), "burnish-cc"))
BURNISH_CXX = str(Path(sysconfig.get_path("scripts"), "burnish-c++"))

HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); return 0; }\n'


def run(*command, stdin=""):
    return subprocess.run([*map(str, command)], input=stdin, capture_output=True, text=True, timeout=120)


def burnish_cc(*arguments, stdin=""):
    return run(BURNISH_CC, *arguments, stdin=stdin)


def clang(*arguments, stdin=""):
    return run(*clang_command(), *arguments, stdin=stdin)


def output_of(program):
    done = run(f"./{program}")
    assert done.returncode == 0, done.stderr
    return done.stdout


@dataclass(frozen=True)
class StandIn(Entry):
    members: SimpleNamespace = None

    def load(self):
        return self.members


def stand_in(run, *, name="stand-in", wanted=True, runtime=None, enabled=lambda options: True):
    return StandIn(name, "", enabled, runtime, SimpleNamespace(run=run, wanted=lambda function, options: wanted))


def proposing(*names, edit=lambda function: None):
    """A pass that proposes an edited copy of the named functions, or of all."""

    def run(function, context):
        if function.name in names or not names:
            twin, _ = function.copy()
            edit(twin)
            remark = Remark(
                position=function_position(function),
                function=function.name,
                message=f"rewrote {function.name}",
                pass_name="stand-in",
                applied=True,
            )
            yield Proposal([Step(twin, SimpleNamespace(rule="none"))], [remark])

    return run
