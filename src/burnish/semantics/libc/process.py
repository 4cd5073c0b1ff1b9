"""The process around a program: how it ends, errno, the environment, a clock that counts instructions, and rand."""

import os
from collections import deque
from collections.abc import Callable
from typing import NoReturn

from burnish.ir.model import Instruction
from burnish.ir.types import I32, VOID, FunctionType, IntType
from burnish.semantics.interpreter.data import NULL, Datum, Pointer
from burnish.semantics.interpreter.stops import Exit
from burnish.semantics.libc.calls import Call, Library, Signed, model, moved

#: What a shell reports for a process that SIGABRT has ended.
_ABORTED = 134

#: Gives the function at a pointer, which must have this type, for the C library to call from this instruction.
Callback = Callable[[Pointer, FunctionType, Instruction], Callable[..., Datum]]


class Process:
    def __init__(self, library: Library, callback: Callback, nanoseconds: Callable[[], int]) -> None:
        self.callback = callback
        self.nanoseconds = nanoseconds
        self.at_exit: list[Callable[[], Datum]] = []
        self.errno = library.machine.memory.holding("errno", bytes(4), align=4, is_writable=True)
        self.strings: dict[bytes, Pointer] = {}

    def exit(self, status: int) -> NoReturn:
        while self.at_exit:
            self.at_exit.pop()()
        raise Exit(status)


def set_errno(call: Call, number: int) -> None:
    call.machine.typed.store(I32, number, call.state(Process).errno)


def error_text(call: Call) -> bytes:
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
    raise Exit(status)


@model("atexit")
def atexit(call: Call, handler: Pointer) -> int:
    process = call.state(Process)
    process.at_exit.append(process.callback(handler, FunctionType(VOID, (), False), call.at))
    return 0


@model("abort")
def abort(call: Call) -> None:
    raise Exit(_ABORTED, "the program called abort")


@model("__assert_fail")
def assert_fail(call: Call, condition: Pointer) -> None:
    raise Exit(_ABORTED, f"assertion failed: {os.fsdecode(call.string(condition))}")


@model("signal", "__sysv_signal")
def signal(call: Call, number: int, handler: Pointer) -> Pointer:
    """No signal ever arrives."""
    return NULL


@model("getenv")
def getenv(call: Call, name: Pointer) -> Pointer:
    value = os.environb.get(call.string(name))
    return NULL if value is None else lasting_string(call, value)


@model("setlocale")
def setlocale(call: Call, category: int, name: Pointer) -> Pointer:
    return lasting_string(call, b"C") if call.is_null(name) or call.string(name) in (b"", b"C", b"POSIX") else NULL


def _store_longs(call: Call, place: Pointer, *numbers: int) -> None:
    size = call.memory.pointer_size
    if not call.is_null(place):
        for index, number in enumerate(numbers):
            call.machine.typed.store(IntType(8 * size), number, moved(place, index * size), size)


@model("time")
def time(call: Call, place: Pointer) -> int:
    seconds = call.state(Process).nanoseconds() // 10**9
    _store_longs(call, place, seconds)
    return seconds


@model("clock")
def clock(call: Call) -> int:
    return call.state(Process).nanoseconds() // 1000


@model("clock_gettime")
def clock_gettime(call: Call, which: int, place: Pointer) -> int:
    _store_longs(call, place, *divmod(call.state(Process).nanoseconds(), 10**9))
    return 0


@model("gettimeofday")
def gettimeofday(call: Call, place: Pointer) -> int:
    _store_longs(call, place, *divmod(clock(call), 10**6))
    return 0


class _Generator:
    """The GNU C library's sequence: each number is the sum of those 3 and 31 places before it."""

    def __init__(self, library: Library) -> None:
        self.seed(1)

    def seed(self, seed: int) -> None:
        words = [seed or 1]
        while len(words) < 31:
            words.append(16807 * words[-1] % 2147483647)
        self._recent = deque(words + words[:3], maxlen=31)
        for _ in range(310):
            self.draw()

    def draw(self) -> int:
        self._recent.append((self._recent[0] + self._recent[-3]) % 2**32)
        return self._recent[-1] >> 1


@model("rand", "random")
def rand(call: Call) -> int:
    return call.state(_Generator).draw()


@model("srand", "srandom")
def srand(call: Call, seed: Signed) -> None:
    call.state(_Generator).seed(seed)
