"""`burnish run`: the reference interpreter."""

import io
import os
import sys
from dataclasses import replace
from pathlib import Path

from burnish import api
from burnish.cli.options import JsonFlag, ProgramArguments, SourceOptions
from burnish.cli.output import Output
from burnish.errors import InputError
from burnish.findings import Severity


def run(
    *files: Path,
    fuel: int = 1_000_000_000,
    timeout: float | None = None,
    strict: bool = False,
    trace: bool = False,
    explore: int | None = None,
    seed: int | None = None,
    source: SourceOptions = SourceOptions(),
    json: JsonFlag = False,
    arguments: ProgramArguments = (),
) -> int:
    """Interpret a program; stop at undefined behaviour and explain it. Words after -- are the program's.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode, linked into one program.
    fuel
        How many instructions may run.
    timeout
        Seconds allowed for each run.
    strict
        Do not go on, with a warning, when C moves a pointer outside its object or points to a packed member.
        Fail if a block is unreachable at exit.
    trace
        Show each call of the C library and each volatile access.
    explore
        Run this many more times with other addresses and other open choices, and show each distinct behaviour.
    seed
        Repeat the run of --explore that has this seed.
    """
    sources, limits = source.sources(files), api.Limits(fuel, timeout)
    stdin = sys.stdin.buffer if sys.stdin else io.BytesIO()
    with Output(json) as output:
        if explore is not None:
            if trace or seed is not None:
                raise InputError("--trace and --seed are for one run, so they do not go with --explore")
            text = b"" if stdin.isatty() else stdin.read()
            return _show_all(
                output, list(api.explore(sources, arguments, runs=explore, stdin=text, limits=limits, strict=strict))
            )
        stdout, stderr = (io.BytesIO(), io.BytesIO()) if json else (sys.stdout.buffer, sys.stderr.buffer)
        console = api.Console(stdin, stdout, stderr)
        on_event = (output.emit if json else output.note) if trace else None
        found = api.run(sources, arguments, console=console, limits=limits, strict=strict, seed=seed, on_event=on_event)
        if isinstance(stdout, io.BytesIO) and isinstance(stderr, io.BytesIO):
            output.emit(replace(found, stdout=os.fsdecode(stdout.getvalue()), stderr=os.fsdecode(stderr.getvalue())))
        elif found.severity is Severity.ERROR:
            output.note(found)
        else:
            for warning in (*found.warnings, *found.leaks):
                output.note(warning)
    return found.status


def _show_all(output: Output, behaviours: "list[api.Execution]") -> int:
    """The status is that of a run with undefined behaviour, if there is one, or else of the first."""
    for found in behaviours:
        if not output.as_json:
            print("== default choices ==" if found.seed is None else f"== --seed {found.seed} ==")
            for text in filter(None, (found.stdout, found.stderr)):
                print(text.removesuffix("\n"))
        output.emit(found)
    output.note("every run behaved alike" if len(behaviours) == 1 else f"{len(behaviours)} distinct behaviours")
    return next((found for found in behaviours if found.is_undefined), behaviours[0]).status
