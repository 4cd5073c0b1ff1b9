"""Calls the host's C library through ctypes, so that maths and the formats of numbers and dates match native runs.

Only functions without side effects are called, and only on copies of the program's data.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from functools import cache
from types import new_class
from typing import Any

from burnish.errors import Unsupported
from burnish.ir.types import DOUBLE, FLOAT, FP128, X86_FP80, FloatType, IntType, StructType, Type, literal_struct
from burnish.semantics.interpreter.libc.calls import Call
from burnish.semantics.interpreter.libc.process import set_errno

#: What compilers call to multiply and divide complex numbers.
COMPILER_SUPPORT = ("__muldc3", "__divdc3")
_LONG_DOUBLE = {"x86_64": X86_FP80, "aarch64": FP128}.get(os.uname().machine)


@cache
def _library(file: str | None = None) -> ctypes.CDLL:
    return ctypes.CDLL(file, use_errno=True)


class _Complex(ctypes.Structure):
    """It is returned as a `double _Complex` is."""

    _fields_ = (("real", ctypes.c_double), ("imaginary", ctypes.c_double))


@cache
def _c_type(type: Type) -> Any:
    """A subclass, since ctypes would turn a result of the class itself into a Python float."""
    floats: dict[Type | None, Any] = {FLOAT: ctypes.c_float, DOUBLE: ctypes.c_double, _LONG_DOUBLE: ctypes.c_longdouble}
    base = {32: ctypes.c_uint32, 64: ctypes.c_uint64}.get(type.bits) if isinstance(type, IntType) else floats.get(type)
    if base is None:
        raise Unsupported(f"the C library's functions on {type} on this machine")
    return new_class(str(type), (base,))


def to_c(bits: int, type: Type) -> Any:
    kind = _c_type(type)
    return kind.from_buffer_copy(bits.to_bytes(ctypes.sizeof(kind), sys.byteorder))


def from_c(value: Any, type: Type) -> int:
    assert isinstance(type, (IntType, FloatType))
    return int.from_bytes(bytes(value), sys.byteorder) & (1 << type.bits) - 1


@cache
def _function(name: str, result_type: Type) -> Any:
    try:
        function = _library("libgcc_s.so.1" if name in COMPILER_SUPPORT else None)[name]
    except (AttributeError, OSError):
        raise Unsupported(f"the function '{name}' on this machine") from None
    function.restype = _Complex if isinstance(result_type, StructType) else _c_type(result_type)
    return function


def invoke(call: Call, name: str, result_type: Type, *arguments: Any) -> int:
    """The bits of the host function's result. What it does to errno is done to the program's."""
    return from_c(_invoke(call, _function(name, result_type), arguments), result_type)


def invoke_for_complex(call: Call, name: str, *arguments: Any) -> list[int]:
    result = _invoke(call, _function(name, literal_struct(DOUBLE, DOUBLE)), arguments)
    return list(memoryview(bytes(result)).cast("Q"))


def _invoke(call: Call, function: Any, arguments: Sequence[Any]) -> Any:
    ctypes.set_errno(0)
    result = function(*arguments)
    if ctypes.get_errno():
        set_errno(call, ctypes.get_errno())
    return result


def formatted(specification: bytes, bits: int, type: Type) -> bytes:
    """One conversion of printf. Raises OSError if it is too long."""
    print_to, value = _library().snprintf, to_c(bits, type)
    size = print_to(None, ctypes.c_size_t(0), specification, value)
    if size < 0:
        raise OSError(ctypes.get_errno(), "snprintf")
    buffer = ctypes.create_string_buffer(size + 1)
    print_to(buffer, ctypes.c_size_t(len(buffer)), specification, value)
    return buffer.value


class _Date(ctypes.Structure):
    """A `struct tm`."""

    _fields_ = (("fields", ctypes.c_int * 9), ("offset", ctypes.c_long), ("zone", ctypes.c_char_p))


def formatted_date(template: bytes, fields: Sequence[int], offset: int, zone: bytes, size: int) -> bytes | None:
    """What `strftime` writes in `size` bytes, or None if they are too few."""
    # A result of 0 is ambiguous unless the text cannot be empty.
    buffer, date = ctypes.create_string_buffer(size + 1), _Date(tuple(fields), offset, zone)
    length = _library().strftime(buffer, ctypes.c_size_t(size + 1), b" " + template, ctypes.byref(date))
    return buffer.raw[1:length] if length else None


def parsed(call: Call, name: str, type: Type, text: bytes, *base: int) -> tuple[int, int | None]:
    """What a function such as `strtod` makes of `text`, and how many bytes that takes; None if the base is invalid."""
    buffer, end = ctypes.create_string_buffer(text), ctypes.c_void_p()
    value = invoke(call, name, type, buffer, ctypes.byref(end), *base)
    return value, end.value - ctypes.addressof(buffer) if end.value else None


def long_double(call: Call) -> Type:
    triple = call.machine.module.triple
    if "apple" in triple or "windows" in triple or triple.startswith(("arm", "thumb")):
        return DOUBLE
    return X86_FP80 if triple.startswith(("x86", "i386", "i686")) else FP128
