"""`burnish cc` and `burnish c++`. They run once for each source file, so every millisecond counts."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from burnish import startup
from burnish.driver.handover import become, run_with_hint
from burnish.driver.shortcut import has_source, plain_command
from burnish.gc_tuning import collect_seldom

TYPE_CHECKING = False  # Type checkers know this name, and `typing` takes a fifth as long to import as a link to run.
if TYPE_CHECKING:
    from typing import NoReturn

#: Between two collections of garbage. Nearly all that the passes allocate is the module, which stays.
_ALLOCATIONS = 2_000_000


def cc(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(sys.argv[1:] if arguments is None else arguments, cxx=False)


def cxx(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(sys.argv[1:] if arguments is None else arguments, cxx=True)


def _run(arguments: Sequence[str], cxx: bool) -> NoReturn:
    startup.die_of_interrupts()
    startup.open_standard_streams()
    startup.keep_statuses_of_children()
    collect_seldom(_ALLOCATIONS)
    try:
        command = plain_command(arguments, cxx)
        status = _leave_to_clang(command, arguments) if command else _drive(arguments, cxx)
    except OSError as error:
        from contextlib import suppress

        with suppress(OSError):  # Standard error may be what has failed.
            print(f"burnish: error: {error}", file=sys.stderr, flush=True)
        status = 1
    # All output has been flushed and all files removed. Taking the interpreter apart would only cost time.
    os._exit(status)


def _drive(arguments: Sequence[str], cxx: bool) -> int:
    from burnish.driver import processes
    from burnish.driver.build import build
    from burnish.driver.command_line import read_command_line
    from burnish.errors import InputError

    try:
        with processes.cleaning_up_on_signals():
            invocation = read_command_line(arguments, cxx)
            result = build(invocation)
            return result.status if result else _leave_to_clang(invocation.command(), invocation.arguments)
    except InputError as error:
        processes.tell(f"{error}\n")
        return 1


def _leave_to_clang(command: Sequence[str], arguments: Sequence[str]) -> int:
    """Only a source that is compiled can need a hint, so a link is not watched."""
    if not has_source(arguments) or "-###" in arguments:
        become(command)
    return run_with_hint(command)
