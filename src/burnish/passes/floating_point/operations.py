"""Sorts floating-point operations by what LLVM's optimiser may make of them."""

from enum import Enum, auto

from burnish.analysis.fp_environment import computes_on_floats, rounds
from burnish.ir.model import Function, Instruction
from burnish.ir.types import DOUBLE, FLOAT, X86_FP80, FloatType, Type
from burnish.ir.values import CASTS, Value
from burnish.semantics.effects import call_attributes
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, library_function, library_name
from burnish.semantics.operations import intrinsic_name, operands_of

#: It gives its operand, which LLVM then knows nothing of, and costs nothing.
FENCE = "arithmetic.fence"

#: By the start of the triple: the features with which code generation fuses a product of each type.
_FUSING_FEATURES: dict[tuple[str, ...], dict[Type, set[str]]] = {
    ("x86_64",): {FLOAT: {"+fma", "+fma4"}, DOUBLE: {"+fma", "+fma4"}, X86_FP80: set()},
    ("aarch64", "arm64"): {FLOAT: {"+fp-armv8"}, DOUBLE: {"+fp-armv8"}},
    ("riscv",): {FLOAT: {"+f", "+zfinx"}, DOUBLE: {"+d", "+zdinx"}},
}
#: With one of these flags, the program has left it to the compiler which products to fuse.
_FREE = frozenset(["contract", "reassoc"])
#: With one of these flags, the program has left the result to the compiler.
_APPROXIMATE = frozenset(["reassoc", "arcp", "afn"])
#: IEEE 754 gives each of these one result.
_EXACT = frozenset(
    ["fadd", "fsub", "fmul", "fdiv", "frem", "fma", "sqrt", "ldexp", "frexp", "modf", "fcmp", "fcmps", "is.fpclass"]
    + ["floor", "ceil", "ftrunc", "trunc", "round", "roundeven", "rint", "nearbyint", "lrint", "llrint"]
    + ["lround", "llround", "fptosi.sat", "fptoui.sat", "minimum", "maximum", "minimumnum", "maximumnum", *CASTS]
    + ["vector.reduce.fadd", "vector.reduce.fmul", "vector.reduce.fminimum", "vector.reduce.fmaximum"]
)
#: These move elements, or stand for one instruction of a processor.
_EXACT_FAMILIES = ("masked.", "vector.reverse", "vector.interleave", "vector.deinterleave", "x86.", "aarch64.", "arm.")
_OPEN_REDUCTIONS = ("vector.reduce.fmin", "vector.reduce.fmax")


class Kind(Enum):
    #: It has one result, but for the bits of a NaN, or it is a call into which LLVM cannot see.
    EXACT = auto()
    #: `llvm.fmuladd`, which may or may not be fused.
    CONTRACTION = auto()
    #: `fmin` and `fmax`, which may give either of 0 and -0.
    EXTREMUM = auto()
    #: Once it knows an operand, LLVM may compute it in another way. Above all, these are the maths library.
    FOLDABLE = auto()
    UNKNOWN = auto()


def floating_operands(value: Value) -> list[Value]:
    return list(filter(is_floating, operands_of(value))) if isinstance(value, Instruction) else []


def is_floating(value: Value) -> bool:
    return isinstance(value.type.scalar, FloatType)


def operation_name(item: Instruction) -> str | None:
    """The name of an intrinsic, which a constrained one shares with its plain form."""
    name = intrinsic_name(item)
    return name and name.removeprefix("experimental.constrained.")


def kind_of(item: Instruction) -> Kind:
    if item.site is None or not computes_on_floats(item):
        return Kind.EXACT
    if (name := operation_name(item)) is None:
        is_maths = library_function(item) is not None and rounds(item) and item.callee not in ("sqrt", "sqrtf")
        return Kind.FOLDABLE if is_maths or _calls_namesake(item) else Kind.EXACT
    if name in _EXACT or name.startswith(_EXACT_FAMILIES):
        return Kind.EXACT
    if name != intrinsic_name(item):
        return Kind.FOLDABLE
    if name == "fmuladd":
        return Kind.CONTRACTION
    if name in ("minnum", "maxnum"):
        return Kind.EXTREMUM
    return Kind.FOLDABLE if rounds(item) or name in _OPEN_REDUCTIONS else Kind.UNKNOWN


def _calls_namesake(call: Instruction) -> bool:
    """LLVM folds a call by its name alone, even if the program has defined its own `tanh`."""
    callee = call.block.function.module.functions.get(call.callee or "")
    if callee is None or not callee.is_definition or callee.name not in LIBRARY_FUNCTIONS:
        return False
    return "nobuiltin" not in call_attributes(call) and library_name(call) is None


def may_be_fused_or_not(item: Instruction) -> bool:
    return kind_of(item) is Kind.CONTRACTION and _FREE.isdisjoint(item.flags)


def is_fused(call: Instruction) -> bool | None:
    """None for a target or a type whose choice is not known here."""
    function = call.block.function
    features = function.target_features
    for triples, by_type in _FUSING_FEATURES.items():
        if function.module.triple.startswith(triples) and call.type.scalar in by_type and features:
            return not by_type[call.type.scalar].isdisjoint(features)
    return None


def as_fused(callee: str) -> str:
    return callee.replace("llvm.fmuladd.", "llvm.fma.")


def is_approximate(function: Function) -> bool:
    """All its arithmetic has fast-math flags. A pragma may give them to one loop alone."""
    arithmetic = [item for item in function.instructions() if rounds(item) and item.opcode not in CASTS]
    return bool(arithmetic) and not any(_APPROXIMATE.isdisjoint(item.flags) for item in arithmetic)
