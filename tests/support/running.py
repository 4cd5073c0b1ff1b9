"""Running C or IR text in the reference interpreter."""

from pathlib import Path

from burnish import api
from tests.support.compile import build, run_program, write


def interpret(folder: Path, source: str, *arguments: str, name: str = "a.c", **options) -> api.Execution:
    return api.run(api.Sources([write(folder, name, source)]), arguments, **options)


def assert_runs_as_native(folder: Path, source: str, *arguments: str, stdin: str = "") -> api.Execution:
    native = run_program(build(folder, source), *arguments, stdin=stdin)
    found = interpret(folder, source, *arguments, stdin=stdin.encode())
    assert (found.stdout, found.stderr, found.status) == (native.stdout, native.stderr, native.returncode), str(found)
    assert found.stdout
    return found
