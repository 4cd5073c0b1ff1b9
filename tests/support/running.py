"""Running C or IR text in the reference interpreter."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

from burnish import api, inputs
from burnish.semantics.interpreter.tier0 import stepper
from tests.support.compile import build, run_program, write


def interpret(folder: Path, source: str, *arguments: str, name: str = "a.c", **options) -> api.Execution:
    return api.run(api.Sources([write(folder, name, source)]), arguments, **options)


def interpret_in_each_tier(folder: Path, source: str, *arguments: str, **options) -> api.Execution:
    """The behaviour, which must not depend on whether functions are stepped, compiled, or compiled while they run."""
    found = []
    with mock.patch.object(inputs, "read_text", cache(inputs.read_text)):
        for steps in (10**6, 0, 0.25, 1):
            with mock.patch.object(stepper, "STEPS_PER_LINE", steps):
                found.append(interpret(folder, source, *arguments, **options))
    assert all(replace(each, instructions=found[0].instructions) == found[0] for each in found), list(map(str, found))
    return found[0]


def assert_runs_as_native(folder: Path, source: str, *arguments: str, stdin: str = "") -> api.Execution:
    native = run_program(build(folder, source), *arguments, stdin=stdin)
    found = interpret_in_each_tier(folder, source, *arguments, stdin=stdin.encode())
    assert (found.stdout, found.stderr, found.status) == (native.stdout, native.stderr, native.returncode), str(found)
    assert found.stdout
    return found
