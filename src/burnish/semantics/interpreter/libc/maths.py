"""<math.h>, and the intrinsics that stand for its functions but are not in the table of operations."""

import ctypes

from burnish.errors import Unsupported
from burnish.ir.types import DOUBLE, FLOAT, I32, Type
from burnish.semantics.interpreter.data import Datum, Pointer
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Arguments, Call, Floating, Signed, model

UNARY = ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "exp", "exp2"]
UNARY += ["exp10", "expm1", "log", "log2", "log10", "log1p", "logb", "sqrt", "cbrt", "erf", "erfc", "tgamma", "lgamma"]
UNARY += ["fabs", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "roundeven", "j0", "j1", "y0", "y1"]
BINARY = ["pow", "atan2", "hypot", "fmod", "remainder", "fmin", "fmax", "fdim", "copysign", "nextafter"]
_COMPLEX = ["cabs", "carg", "cexp", "clog", "csqrt", "cpow", "csin", "ccos", "ctan", "csinh", "ccosh", "ctanh"]
#: `remquo` gives a sign and at most 31 bits of magnitude, so never this.
_NO_QUOTIENT = 1 << 31


def _names(*functions: str) -> list[str]:
    """For each precision, and as an intrinsic."""
    return [form.format(name) for name in functions for form in ("{}", "{}f", "{}l", "llvm.{}")]


def _type(call: Call) -> Type:
    return call.at.arguments[0].type


def _invoke(call: Call, result_type: Type, numbers: list[int], *rest: object) -> int:
    name = call.name
    if name.startswith("llvm."):
        name = name.removeprefix("llvm.") + {FLOAT: "f", DOUBLE: ""}.get(_type(call), "l")  # type: ignore[call-overload]
    return host.invoke(call, name, result_type, *(host.to_c(number, _type(call)) for number in numbers), *rest)


@model(*_names(*UNARY))
def unary(call: Call, a: Floating) -> Floating:
    return Floating(_invoke(call, _type(call), [a]))


@model(*_names(*BINARY))
def binary(call: Call, a: Floating, b: Floating) -> Floating:
    return Floating(_invoke(call, _type(call), [a, b]))


@model(*_names("fma"))
def fused(call: Call, a: Floating, b: Floating, c: Floating) -> Floating:
    return Floating(_invoke(call, _type(call), [a, b, c]))


@model(*_names("lround", "llround", "lrint", "llrint", "ilogb"))
def to_integer(call: Call, a: Floating) -> int:
    return _invoke(call, call.at.type, [a])


@model(*_names("ldexp", "scalbn"))
def scaled(call: Call, a: Floating, exponent: Signed) -> Floating:
    return Floating(_invoke(call, _type(call), [a], ctypes.c_int(exponent)))


def _two_results(call: Call, a: int, second_type: Type) -> list[int]:
    second = host.to_c(0, second_type)
    return [_invoke(call, _type(call), [a], ctypes.byref(second)), host.from_c(second, second_type)]


@model("frexp", "frexpf", "frexpl", "modf", "modff", "modfl")
def split(call: Call, a: Floating, place: Pointer) -> Floating:
    second_type = I32 if call.name.startswith("frexp") else _type(call)
    first, second = _two_results(call, a, second_type)
    call.machine.typed.store(second_type, second, place)
    return Floating(first)


@model("remquo", "remquof", "remquol")
def remquo(call: Call, a: Floating, b: Floating, place: Pointer) -> Floating:
    """With a NaN for its result it stores no quotient."""
    quotient = host.to_c(_NO_QUOTIENT, I32)
    remainder = _invoke(call, _type(call), [a, b], ctypes.byref(quotient))
    if quotient.value != _NO_QUOTIENT:
        call.machine.typed.store(I32, quotient.value, place)
    return Floating(remainder)


@model("sincos", "sincosf", "sincosl")
def sincos(call: Call, a: Floating, sine: Pointer, cosine: Pointer) -> None:
    type, precision = _type(call), call.name.removeprefix("sincos")
    for name, place in (("sin", sine), ("cos", cosine)):
        call.machine.typed.store(type, host.invoke(call, name + precision, type, host.to_c(a, type)), place)


@model("nan", "nanf", "nanl")
def nan(call: Call, payload: Pointer) -> Floating:
    return Floating(host.invoke(call, call.name, call.at.type, call.string(payload)))


@model(*_COMPLEX, *host.COMPILER_SUPPORT)
def of_complex(call: Call, arguments: Arguments) -> Datum:
    if any(argument.type is not DOUBLE for argument in call.at.arguments):
        raise Unsupported(f"the function '{call.name}' on this target")
    parts = [host.to_c(arguments.take(DOUBLE, "a part"), DOUBLE) for _ in call.at.arguments]
    if call.at.type is DOUBLE:
        return host.invoke(call, call.name, DOUBLE, *parts)
    return host.invoke_for_complex(call, call.name, *parts)


@model("llvm.frexp", "llvm.modf")
def split_to_pair(call: Call, a: Floating) -> Datum:
    return _two_results(call, a, I32 if call.name == "llvm.frexp" else _type(call))
