import subprocess

import pytest

from burnish import api
from burnish.ir.builder import Builder
from burnish.ir.edit import replace_uses
from burnish.ir.parser import parse_module
from burnish.ir.types import FunctionType
from tests.support.compile import clang, write


@pytest.fixture
def compile_c(tmp_path):
    """Runs burnish-cc on C text, and gives the output file and the remarks' messages."""

    def compile_c(source, *flags):
        output = tmp_path / "output"
        result = api.cc(["-w", *flags, write(tmp_path, "test.c", source), "-o", output])
        assert result.status == 0
        return output, [remark.message for remark in result.remarks if remark.pass_name == "harden"]

    return compile_c


@pytest.fixture
def faulty(tmp_path):
    """Builds hardened `source` so that the result of each chosen instruction passes through `harness`'s `upset`.

    The harness is plain C, and holds `main`. This gives a function that runs the program on some arguments.
    """

    def faulty(source, hardening, harness, is_chosen, level="-O1"):
        module = parse_module(api.harden(write(tmp_path, "test.c", source), hardening, cflags=[level]).ir)
        function = module.functions["subject"].edit()
        hooks = {}
        for instruction in list(filter(is_chosen, function.instructions())):
            upset = module.declare("upset", FunctionType(instruction.type, (instruction.type,), False))
            hooks[instruction] = Builder.after(instruction).call(upset, instruction)
        assert hooks
        replace_uses(function, hooks)
        for instruction, hook in hooks.items():
            hook.operands[1] = instruction
        files = [write(tmp_path, "test.ll", str(module)), write(tmp_path, "harness.c", harness)]
        clang("-w", "-O0", *files, "-o", tmp_path / "faulty", "-lm")

        def run(*arguments):
            words = [tmp_path / "faulty", *map(str, arguments)]
            return subprocess.run(words, capture_output=True, text=True, timeout=20)

        return run

    return faulty
