"""The fast path of concrete arithmetic: `float` and `double` on Python's own floats."""

import math
import operator
from collections.abc import Callable
from struct import Struct

from burnish.ir.types import DOUBLE, FLOAT, IntType, Type
from burnish.semantics.formats import Rounding
from burnish.semantics.softfloat import Arithmetic

_CODECS: dict[Type, tuple[Struct, Struct]] = {FLOAT: (Struct("f"), Struct("I")), DOUBLE: (Struct("d"), Struct("Q"))}


def _integral(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(rounding(a), a)


# A double has more than twice a float's precision, so rounding these results twice is the same as rounding once.
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": operator.truediv,
    "frem": math.fmod,
    "sqrt": math.sqrt,
    "fpext": float,
    "fptrunc": float,
    "floor": _integral(math.floor),
    "ceil": _integral(math.ceil),
    "ftrunc": _integral(math.trunc),
    "rint": _integral(round),
}


def accelerated(operation: Arithmetic, exact: Callable[..., int]) -> Callable[..., int]:
    """A function on bit patterns that gives what `exact` gives, and leaves it only the rare cases."""
    source, target = operation.operand_type, operation.type
    if operation.rounding is not Rounding.NEAREST or operation.name == "frexp":
        return exact
    if isinstance(source, IntType) and target in _CODECS:
        return _from_integer(source.bits, operation.name == "sitofp", target, exact)
    if isinstance(target, IntType) and source in _CODECS:
        return _to_integer(source, target.bits, exact)
    if operation.name not in _FUNCTIONS or source not in _CODECS or target not in _CODECS:
        return exact
    function, decode, encode = _FUNCTIONS[operation.name], _decoder(source), _encoder(target)

    def compute(*operands: int) -> int:
        try:
            result = function(*map(decode, operands))
            return exact(*operands) if math.isnan(result) else encode(result)
        except (ArithmeticError, ValueError):
            return exact(*operands)

    return compute


def _decoder(type: Type) -> Callable[[int], float]:
    unpack, pack = _CODECS[type][0].unpack, _CODECS[type][1].pack
    return lambda bits: unpack(pack(bits))[0]


def _encoder(type: Type) -> Callable[[float], int]:
    pack, unpack = _CODECS[type][0].pack, _CODECS[type][1].unpack
    return lambda number: unpack(pack(number))[0]


def _from_integer(bits: int, signed: bool, target: Type, exact: Callable[..., int]) -> Callable[[int], int]:
    encode = _encoder(target)

    def convert(a: int) -> int:
        number = a - (a >> bits - 1 << bits) if signed else a
        return encode(number) if abs(number) <= 1 << 53 else exact(a)

    return convert


def _to_integer(source: Type, bits: int, exact: Callable[..., int]) -> Callable[[int], int]:
    decode, limit = _decoder(source), 1 << bits

    def convert(a: int) -> int:
        number = decode(a)
        return int(number) % limit if abs(number) < limit else exact(a)

    return convert
