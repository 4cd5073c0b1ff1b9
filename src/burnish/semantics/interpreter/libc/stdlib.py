"""<stdlib.h>: numbers from text, integer arithmetic, sorting and searching."""

import errno
import re
import string
from collections import deque
from collections.abc import Callable
from functools import cache

from burnish.ir.types import DOUBLE, I32, I64, PTR, FunctionType, IntType, Type
from burnish.semantics.concrete import Word
from burnish.semantics.interpreter.data import NULL, Datum, Indeterminate, Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined, bad_use
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Call, Floating, Signed, model, moved
from burnish.semantics.interpreter.libc.process import Process, set_errno
from burnish.semantics.table import Operation

_INTEGER_READERS = ("strtol", "strtoll", "strtoul", "strtoull", "strtoimax", "strtoumax")
#: It matches all that the C library may look at of a number, but for one byte.
_FLOATING = re.compile(rb"(?i)\s*[-+]?(0x[\da-f]*\.?[\da-f]*(p[-+]?\d*)?|[in]\w*(\(\w*\)?)?|\d*\.?\d*(e[-+]?\d*)?)")


@cache
def _integer_pattern(base: int) -> re.Pattern[bytes]:
    """As `_FLOATING`, for an integer."""
    digits = (string.digits + string.ascii_lowercase)[: max(base, 1)]
    number = {0: r"0x[\da-f]*|0b[01]*|0[0-7]*|\d*", 2: "(0b)?[01]*", 16: r"(0x)?[\da-f]*"}.get(base, f"[{digits}]*")
    return re.compile(rf"(?i)\s*[-+]?({number})".encode())


def _parse(call: Call, name: str, type: Type, text: Pointer, end: Pointer, *base: int) -> int:
    """It reads only up to the first byte that the number cannot have, since the text need not end in a zero."""
    pattern, size = _integer_pattern(*base) if base else _FLOATING, 32
    while (found := pattern.match(call.peek(text, size))) and found.end() == size:
        size *= 4
    word = call.read(text, found.end() if found else 0)
    word += call.read(moved(text, len(word)), 1)
    value, length = host.parsed(call, name, type, word, *base)
    if length is not None and not call.is_null(end):
        call.store_pointer(end, moved(text, length))
    return value


@model(*_INTEGER_READERS, *(f"__isoc23_{name}" for name in _INTEGER_READERS))
def strtol(call: Call, text: Pointer, end: Pointer, base: Signed) -> int:
    value = _parse(call, call.name, I64, text, end, base)
    bits = call.machine.layout.bits(call.at.type) if isinstance(call.at.type, IntType) else 64
    if bits == 64:
        return value
    # The target's `long` is narrower than the host's. The unsigned functions take a negated magnitude too.
    value, is_unsigned = Word(value, 64).signed, "strtou" in call.name
    high = (1 << (bits if is_unsigned else bits - 1)) - 1
    low = -high if is_unsigned else -high - 1
    if low <= value <= high:
        return value
    set_errno(call, errno.ERANGE)
    return low if value < low and not is_unsigned else high


@model("atoi", "atol", "atoll")
def atoi(call: Call, text: Pointer) -> int:
    return _parse(call, "strtoll", I64, text, NULL, 10)


@model("strtod", "strtof", "strtold")
def strtod(call: Call, text: Pointer, end: Pointer) -> Floating:
    return Floating(_parse(call, call.name, call.at.type, text, end))


@model("atof")
def atof(call: Call, text: Pointer) -> Floating:
    return Floating(_parse(call, "strtod", DOUBLE, text, NULL))


@model("abs", "labs", "llabs", "imaxabs")
def absolute(call: Call, number: Signed) -> int:
    if number == -1 << call.machine.layout.bits(call.at.arguments[0].type) - 1:
        raise Undefined(f"signed integer overflow: {call.name}({number})")
    return abs(number)


@model("ffs", "ffsl", "ffsll")
def first_set_bit(call: Call, number: int) -> int:
    return (number & -number).bit_length()


@model("div", "ldiv", "lldiv")
def divide(call: Call, a: int, b: int) -> Datum:
    """A 64-bit target returns two `int`s in one register."""
    type = call.at.arguments[0].type
    both = [call.machine.compute(Operation(name, type, (type, type)), [a, b], call.at) for name in ("sdiv", "srem")]
    return both[0] | both[1] << 32 if isinstance(call.at.type, IntType) else both


def _comparison(call: Call, function: Pointer, *context: Pointer) -> Callable[[Pointer, Pointer], int]:
    run = call.state(Process).callback(function, FunctionType(I32, (PTR,) * (2 + len(context)), False), call.at)

    def compare(a: Pointer, b: Pointer) -> int:
        answer = run(a, b, *context)
        if isinstance(answer, Indeterminate):
            raise bad_use(f"the comparison function gives {call.name}", answer)
        return Word(answer, 32).signed

    return compare


@model("qsort")
def qsort(call: Call, array: Pointer, count: int, size: int, function: Pointer) -> None:
    _sort(call, array, count, size, function)


@model("qsort_r")
def qsort_r(call: Call, array: Pointer, count: int, size: int, function: Pointer, context: Pointer) -> None:
    _sort(call, array, count, size, function, context)


def _sort(call: Call, array: Pointer, count: int, size: int, function: Pointer, *context: Pointer) -> None:
    if count < 2 or not size:
        return
    memory = call.memory
    memory.locate(array, count * size, writes=True)
    elements = [moved(array, index * size) for index in range(count)]
    order = _merge_sorted(elements, _comparison(call, function, *context))
    spare = memory.allocate(Storage.GIVEN, "qsort's buffer", count * size, 1)
    for index, element in enumerate(order):
        memory.copy((spare, index * size), element, size)
    memory.copy(array, (spare, 0), count * size)


def _merge_sorted(elements: list[Pointer], compare: Callable[[Pointer, Pointer], int]) -> list[Pointer]:
    """It makes the GNU C library's comparisons in their order, which shows if they are inconsistent or have effects."""
    if len(elements) < 2:
        return elements
    half = len(elements) // 2
    left, right = deque(_merge_sorted(elements[:half], compare)), deque(_merge_sorted(elements[half:], compare))
    merged = []
    while left and right:
        merged.append((left if compare(left[0], right[0]) <= 0 else right).popleft())
    return [*merged, *left, *right]


@model("bsearch")
def bsearch(call: Call, key: Pointer, array: Pointer, count: int, size: int, function: Pointer) -> Pointer:
    compare, low, high = _comparison(call, function), 0, count
    while low < high:
        middle = (low + high) // 2
        order = compare(key, moved(array, middle * size))
        if order == 0:
            return moved(array, middle * size)
        low, high = (low, middle) if order < 0 else (middle + 1, high)
    return NULL
