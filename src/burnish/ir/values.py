"""Values, and those among them that are constants. Constants are interned; `str` gives LLVM's spelling."""

import struct
from dataclasses import dataclass

from burnish.ir.interning import Interned
from burnish.ir.names import escape, quote
from burnish.ir.types import (
    BFLOAT,
    DOUBLE,
    FLOAT,
    FP128,
    HALF,
    I1,
    PPC_FP128,
    PTR,
    TOKEN,
    X86_FP80,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    member_types,
)


class Value:
    __slots__ = ()
    type: Type


class Constant(Value, Interned):
    __slots__ = ()

    def __repr__(self) -> str:
        return f"{self.type} {self}"


@dataclass(eq=False, repr=False, slots=True)
class ConstInt(Constant):
    type: IntType
    #: Unsigned, and below 2 ** bits: `const_int` wraps any integer into that range.
    value: int

    @property
    def signed(self) -> int:
        return self.value - (self.value >> (self.type.bits - 1) << self.type.bits)

    def __str__(self) -> str:
        if self.type is I1:
            return "true" if self.value else "false"
        return str(self.signed)


@dataclass(eq=False, repr=False, slots=True)
class ConstFloat(Constant):
    type: FloatType
    #: The bit pattern, in the type's own format.
    bits: int

    @property
    def is_negative(self) -> bool:
        """Whether the sign bit is set, as it is in -0."""
        return bool(self.bits >> self.type.bits - 1)

    def __str__(self) -> str:
        if self.type is FLOAT:
            return f"0x{_widen(self.bits):016X}"
        if self.type in (FP128, PPC_FP128):
            return f"0x{_FLOAT_LETTERS[self.type]}{_swap_halves(self.bits):032X}"
        return f"0x{_FLOAT_LETTERS[self.type]}{self.bits:0{self.type.bits // 4}X}"


@dataclass(eq=False, repr=False, slots=True)
class Zero(Constant):
    """`null`, `none` or `zeroinitializer`. Numbers and fixed vectors have their ordinary form instead; see `zero`."""

    type: Type

    def __str__(self) -> str:
        if isinstance(self.type, PointerType):
            return "null"
        return "none" if self.type is TOKEN else "zeroinitializer"


@dataclass(eq=False, repr=False, slots=True)
class Undef(Constant):
    type: Type

    def __str__(self) -> str:
        return "undef"


@dataclass(eq=False, repr=False, slots=True)
class Poison(Constant):
    type: Type

    def __str__(self) -> str:
        return "poison"


@dataclass(eq=False, repr=False, slots=True)
class Aggregate(Constant):
    """A vector, array or struct with every member given."""

    type: Type
    members: tuple[Constant, ...]

    def __str__(self) -> str:
        contents = ", ".join(map(repr, self.members))
        if isinstance(self.type, StructType):
            return self.type.braced(contents)
        return f"[{contents}]" if isinstance(self.type, ArrayType) else f"<{contents}>"


@dataclass(eq=False, repr=False, slots=True)
class Bytes(Constant):
    type: Type
    data: bytes

    def __str__(self) -> str:
        return f'c"{escape(self.data)}"'


@dataclass(eq=False, repr=False, slots=True)
class Symbol(Constant):
    """The address of a global variable, function or alias. The module that uses it says which."""

    type: Type
    name: str

    def __str__(self) -> str:
        return f"@{quote(self.name)}"


@dataclass(eq=False, repr=False, slots=True)
class BlockAddress(Constant):
    type: Type
    function: str
    label: str

    def __str__(self) -> str:
        return f"blockaddress(@{quote(self.function)}, %{quote(self.label)})"


@dataclass(eq=False, repr=False, slots=True)
class ConstExpr(Constant):
    """A constant expression. Its fields mean what an Instruction's do."""

    type: Type
    opcode: str
    flags: frozenset[str]
    operands: tuple[Constant, ...]
    element_type: Type | None
    detail: str

    def __str__(self) -> str:
        head = " ".join(filter(None, [self.opcode, *sorted(self.flags), self.detail]))
        parts = [*([str(self.element_type)] if self.element_type else []), *map(repr, self.operands)]
        conversion = f" to {self.type}" if self.opcode in CASTS else ""
        return f"{head} ({', '.join(parts)}{conversion})"


@dataclass(eq=False, repr=False, slots=True)
class InlineAsm(Constant):
    type: Type
    flags: tuple[str, ...]
    #: Both strings are as LLVM spells them, escapes included.
    template: str
    constraints: str

    def __str__(self) -> str:
        return f'{" ".join(["asm", *self.flags])} "{self.template}", "{self.constraints}"'


@dataclass(eq=False, repr=False, slots=True)
class Verbatim(Constant):
    """A constant or a metadata operand that is carried but not modelled."""

    type: Type
    text: str

    def __str__(self) -> str:
        return self.text


CASTS = frozenset(
    ["trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"]
    + ["ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"]
)
FALSE = ConstInt(I1, 0)
TRUE = ConstInt(I1, 1)
NULL = Zero(PTR)


def const_int(type: Type, value: int) -> Constant:
    """`value`, wrapped to an integer type or repeated over a vector of them."""
    if isinstance(type, VectorType):
        return splat(type, const_int(type.element, value))
    assert isinstance(type, IntType), type
    return ConstInt(type, value & ((1 << type.bits) - 1))


def splat(type: VectorType, lane: Constant) -> Constant:
    return Aggregate(type, (lane,) * type.count)


def zero(type: Type) -> Constant:
    if isinstance(type, IntType):
        return ConstInt(type, 0)
    if isinstance(type, FloatType):
        return ConstFloat(type, 0)
    return splat(type, zero(type.element)) if isinstance(type, VectorType) else Zero(type)


def members_of(constant: Constant) -> tuple[Constant, ...] | None:
    """The members of a vector, array or struct constant, however it is spelled; None for an expression."""
    match constant:
        case Aggregate():
            return constant.members
        case Bytes():
            return tuple(ConstInt(IntType(8), byte) for byte in constant.data)
        case Zero():
            return tuple(map(zero, member_types(constant.type)))
        case Undef() | Poison():
            return tuple(map(type(constant), member_types(constant.type)))
    return None


_FLOAT_LETTERS = {DOUBLE: "", HALF: "H", BFLOAT: "R", X86_FP80: "K", FP128: "L", PPC_FP128: "M"}


def parse_float(type: FloatType, text: str) -> ConstFloat:
    if not text.startswith("0x"):
        bits = int.from_bytes(struct.pack(">d", float(text)))
    elif text[2] in "LM":
        bits = _swap_halves(int(text[3:], 16))
    else:
        bits = int(text[2:].lstrip("HRK"), 16)
    return ConstFloat(type, _narrow(bits) if type is FLOAT else bits)


def _swap_halves(bits: int) -> int:
    """LLVM writes the low word of a 128-bit float first."""
    return bits >> 64 | (bits & (1 << 64) - 1) << 64


# A `float` is written as the double of the same value. Converting a NaN in hardware would make it quiet.
def _widen(bits: int) -> int:
    if bits >> 23 & 0xFF == 0xFF:
        return bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    return int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))


def _narrow(bits: int) -> int:
    if bits >> 52 & 0x7FF == 0x7FF:
        return bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(">f", *struct.unpack(">d", bits.to_bytes(8))))
