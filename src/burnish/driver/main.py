"""The entry points `burnish-cc` and `burnish-c++`. They run once for each source file, so every millisecond counts."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from burnish.garbage import collect_seldom


def cc(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(sys.argv[1:] if arguments is None else arguments, cxx=False)


def cxx(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(sys.argv[1:] if arguments is None else arguments, cxx=True)


def _run(arguments: Sequence[str], cxx: bool) -> NoReturn:
    collect_seldom()
    status = _drive(arguments, cxx)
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
            if result is None:
                processes.become(invocation.command())
            return result.status
    except InputError as error:
        processes.tell(f"{error}\n")
    except OSError as error:
        processes.tell(f"burnish: error: {error}\n")
    return 1
