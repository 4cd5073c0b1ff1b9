"""The state of the process: exit handlers, errno, the environment and the locale."""

import errno
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, cast

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.ir.types import I32, VOID, FunctionType
from burnish.semantics.interpreter.data import NULL, Datum, Pointer
from burnish.semantics.interpreter.exceptions import Exit
from burnish.semantics.interpreter.libc.calls import Call, F, Library, Signed, model, moved

#: Programs seed `rand` with it, and a run is deterministic.
_PROCESS_ID = 1000
_LOCALE_CATEGORIES = range(13)
_NAMES_OF_UTC = (b"", b"UTC", b"UTC0", b"Etc/UTC", b"GMT", b"GMT0")

#: Gives the function at a pointer, which must have this type, for the C library to call from this instruction.
Callback = Callable[[Pointer, FunctionType, Instruction], Callable[..., Datum]]


class Process:
    def __init__(self, library: Library, callback: Callback, executed: Callable[[], int]) -> None:
        self._typed = library.machine.typed
        self.callback = callback
        self.executed = executed
        self.at_exit: list[Callable[[], Datum]] = []
        self.errno = library.machine.memory.holding("errno", bytes(4), align=4, is_writable=True)
        self.environment = dict(os.environb)
        self.strings: dict[bytes, Pointer] = {}

    def set_errno(self, number: int) -> None:
        self._typed.store(I32, number, self.errno)

    def exit(self, status: int) -> NoReturn:
        while self.at_exit:
            self.at_exit.pop()()
        raise Exit(status)


def set_errno(call: Call, number: int) -> None:
    """The replay of a single function has no process, and so no errno."""
    if Process in call.library.states:
        call.state(Process).set_errno(number)


def fails_with(result: object) -> Callable[[F], F]:
    """For a model that may raise OSError, which then sets errno and gives `result`."""

    def decorate(function: F) -> F:
        @wraps(function)
        def guarded(call: Call, *arguments: Any) -> Any:
            try:
                return function(call, *arguments)
            except BrokenPipeError:
                raise
            except OSError as error:
                set_errno(call, error.errno or errno.EBADF)
                return result

        return cast(F, guarded)

    return decorate


def error_text(call: Call) -> bytes:
    if Process not in call.library.states:
        raise Unsupported("`%m` in the replay of a single function")
    return os.fsencode(os.strerror(call.load(I32, call.state(Process).errno)))


def lasting_string(call: Call, text: bytes) -> Pointer:
    strings = call.state(Process).strings
    if text not in strings:
        strings[text] = call.memory.holding(f"a string from {call.name}", text + b"\0")
    return strings[text]


@model("__errno_location")
def errno_location(call: Call) -> Pointer:
    return call.state(Process).errno


@model("strerror")
def strerror(call: Call, number: Signed) -> Pointer:
    return lasting_string(call, os.fsencode(os.strerror(number)))


@model("exit")
def exit_program(call: Call, status: int) -> None:
    call.state(Process).exit(status)


@model("_exit", "_Exit")
def exit_at_once(call: Call, status: int) -> None:
    raise Exit(status, flushes=False)


@model("atexit")
def atexit(call: Call, handler: Pointer) -> int:
    process = call.state(Process)
    process.at_exit.append(process.callback(handler, FunctionType(VOID, (), False), call.at))
    return 0


@model("getenv")
def getenv(call: Call, name: Pointer) -> Pointer:
    key = call.string(name)
    value = call.state(Process).environment.get(key)
    return NULL if value is None else moved(lasting_string(call, key + b"=" + value), len(key) + 1)


@model("setenv")
def setenv(call: Call, name: Pointer, value: Pointer, overwrite: int) -> int:
    environment, key, text = call.state(Process).environment, call.string(name), call.string(value)
    if not _is_variable_name(call, key):
        return -1
    if key == b"TZ" and text not in _NAMES_OF_UTC:
        raise Unsupported("a time zone other than UTC")
    if overwrite or key not in environment:
        environment[key] = text
    return 0


@model("unsetenv")
def unsetenv(call: Call, name: Pointer) -> int:
    key = call.string(name)
    if not _is_variable_name(call, key):
        return -1
    call.state(Process).environment.pop(key, None)
    return 0


def _is_variable_name(call: Call, name: bytes) -> bool:
    """It sets errno if not."""
    if not name or b"=" in name:
        set_errno(call, errno.EINVAL)
        return False
    return True


@model("getpid")
def getpid(call: Call) -> int:
    return _PROCESS_ID


@model("setlocale")
def setlocale(call: Call, category: int, name: Pointer) -> Pointer:
    if category not in _LOCALE_CATEGORIES:
        set_errno(call, errno.EINVAL)
        return NULL
    wanted = b"" if call.is_null(name) else call.string(name)
    if wanted.lower() in (b"c.utf-8", b"c.utf8"):
        # It is built into the GNU C library. Any other locale may be missing from a machine.
        raise Unsupported("the locale C.UTF-8")
    return lasting_string(call, b"C") if wanted in (b"", b"C", b"POSIX") else NULL
