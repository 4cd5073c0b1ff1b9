"""Which instructions are deterministic, so that hardening may duplicate them and compare the results.

The *total form* of an instruction refines it and yields neither undef nor poison from operands that have none: it has
no flags, zero for undef, and a shift amount reduced modulo the width. Two runs of it agree, except in the bits of a
NaN. Two facts are the code generator's and not the IR's: a volatile load gives what the memory holds, initialised or
not, and whether `fmuladd` is fused depends only on its type and its function.
"""

from functools import cache

from burnish.ir.attributes import NO_ATTRIBUTES
from burnish.ir.model import BINARY, CallSite, Instruction
from burnish.ir.types import (
    BFLOAT,
    DOUBLE,
    FLOAT,
    HALF,
    PPC_FP128,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
)
from burnish.ir.values import (
    CASTS,
    FALSE,
    Aggregate,
    Constant,
    ConstExpr,
    ConstInt,
    InlineAsm,
    Poison,
    Undef,
    Value,
    const_int,
    members_of,
    zero,
)
from burnish.semantics.effects import effects_of
from burnish.semantics.integers import EDGE_FLAGGED, WITH_OVERFLOW
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

SHIFTS = frozenset(["shl", "lshr", "ashr"])
VOLATILE = frozenset(["volatile"])

_ALWAYS = (BINARY | CASTS) - SHIFTS - {"fptosi", "fptoui", "bitcast", "frem", "addrspacecast"}
_ALWAYS |= {"icmp", "fcmp", "fneg", "select", "freeze", "getelementptr"}
_ALWAYS |= {"shufflevector", "extractvalue", "insertvalue"}
_INTRINSICS = EDGE_FLAGGED.union(
    ["smin", "smax", "umin", "umax", "scmp", "ucmp", "ctpop", "bswap", "bitreverse", "fshl", "fshr", "ptrmask"],
    WITH_OVERFLOW,
    [f"{sign}{name}.sat" for sign in "su" for name in ("add", "sub")],
    [f"vector.reduce.{name}" for name in ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")],
    ["fabs", "sqrt", "fma", "fmuladd", "minimum", "maximum", "fptosi.sat", "fptoui.sat"],
    ["floor", "ceil", "ftrunc", "rint", "nearbyint", "round", "roundeven"],
)
_MAX_MEMBERS = 16
#: Metadata that turns a loaded value into poison.
_POISON_METADATA = frozenset(["range", "nonnull", "align", "nofpclass"])


@cache
def is_plain(type: Type) -> bool:
    """Whether values of the type can be copied and compared. Small floats may be held with excess precision."""
    if isinstance(type, StructType):
        return 0 < len(type.fields) <= _MAX_MEMBERS and all(map(is_plain, type.fields))
    if isinstance(type, ArrayType):
        return 0 < type.count <= _MAX_MEMBERS and is_plain(type.element)
    return isinstance(type.scalar, IntType | PointerType | FloatType) and type.scalar not in (HALF, BFLOAT, PPC_FP128)


@cache
def holds_float(type: Type) -> bool:
    if isinstance(type, StructType):
        return any(map(holds_float, type.fields))
    return holds_float(type.element) if isinstance(type, ArrayType | VectorType) else isinstance(type, FloatType)


def is_repeatable(instruction: Instruction) -> bool:
    """Whether it has a total form, and no effect. A load repeats only while nothing writes."""
    opcode, operands = instruction.opcode, instruction.operands
    if not is_plain(instruction.type) or not operands or not is_plain(operands[0].type):
        return False
    if opcode != "load" and _has_excess_precision(instruction):
        return False
    if opcode in _ALWAYS:
        return True
    match opcode:
        case "load":
            return not instruction.flags
        case "shl" | "lshr" | "ashr":
            return _is_in_range(operands[1]) or _lane_bits(instruction).bit_count() == 1
        case "bitcast":
            return not holds_float(operands[0].type)
        case "extractelement" | "insertelement":
            vector, index = operands[0].type, operands[-1]
            return isinstance(vector, VectorType) and isinstance(index, ConstInt) and index.value < vector.count
        case "call":
            return intrinsic_name(instruction) in _INTRINSICS and _is_simple_call(instruction)
    return False


def _has_excess_precision(instruction: Instruction) -> bool:
    """Without SSE2 the x87 computes, and rounds a `float` or `double` only if it happens to leave its register."""
    if all(value.type.scalar not in (FLOAT, DOUBLE) for value in (instruction, *instruction.operands)):
        return False
    return "-sse2" in instruction.block.function.target_features


def is_pure_call(call: Instruction) -> bool:
    """Whether it is library mathematics from floats to a float. To call it again at once sets `errno` as it is.

    A call that sets no `errno` is left out, since LLVM may replace one run of it, as by `sincos`, and not another.
    """
    if call.opcode != "call" or not isinstance(call.type, FloatType) or not is_plain(call.type):
        return False
    takes_floats = all(argument.type is call.type for argument in call.arguments) and "musttail" not in call.flags
    return takes_floats and library_function(call) is not None and effects_of(call).only_sets_errno


def _is_simple_call(call: Instruction) -> bool:
    assert call.site is not None
    return not call.site.bundles and all(is_plain(argument.type) for argument in call.arguments)


def _lane_bits(value: Value) -> int:
    assert isinstance(value.type.scalar, IntType)
    return value.type.scalar.bits


def _is_in_range(amount: Value) -> bool:
    if isinstance(amount, Instruction):
        return amount.opcode == "and" and isinstance(amount.operands[1], Constant) and _is_in_range(amount.operands[1])
    lanes = amount.members if isinstance(amount, Aggregate) else (amount,)
    return all(isinstance(lane, ConstInt) and lane.value < lane.type.bits for lane in lanes)


def shift_mask(instruction: Instruction) -> Constant | None:
    """What the total form of a shift must `and` its amount with, if anything."""
    if instruction.opcode not in SHIFTS or _is_in_range(instruction.operands[1]):
        return None
    return const_int(instruction.type, _lane_bits(instruction) - 1)


_MAY_BE_UNDEFINED = frozenset([Undef, Poison, Aggregate, ConstExpr])


def defined(value: Value) -> Value:
    """A constant that refines this one and has no undef or poison in it. Any other value is returned as it is."""
    return _defined_constant(value) if type(value) in _MAY_BE_UNDEFINED else value


@cache
def _defined_constant(constant: Constant) -> Constant:
    match constant:
        case Undef() | Poison() if is_plain(constant.type):
            return zero(constant.type)
        case Aggregate():
            return Aggregate(constant.type, tuple(map(_defined_constant, constant.members)))
        case ConstExpr():
            operands = tuple(map(_defined_constant, constant.operands))
            return ConstExpr(constant.type, constant.opcode, frozenset(), operands, constant.element_type, "")
    return constant


def total_operands(instruction: Instruction) -> list[Value]:
    """The operands of a repeatable instruction's total form, but for `shift_mask`."""
    operands = list(map(defined, instruction.operands))
    if instruction.opcode == "shufflevector":
        operands[2] = _defined_mask(instruction.operands[2])
    elif instruction.opcode == "call" and intrinsic_name(instruction) in EDGE_FLAGGED:
        operands[2] = FALSE
    return operands


def _defined_mask(mask: Value) -> Constant:
    """A poison lane repeats one that is chosen anyway, so that the result depends on nothing new."""
    assert isinstance(mask, Constant)
    lanes = members_of(mask) or ()
    filler = next((lane for lane in lanes if isinstance(lane, ConstInt)), zero(mask.type.scalar))
    return Aggregate(mask.type, tuple(lane if isinstance(lane, ConstInt) else filler for lane in lanes))


def total_site(instruction: Instruction) -> CallSite | None:
    """The call without attributes, several of which turn a result into poison."""
    site = instruction.site
    return site and CallSite(site.signature, (NO_ATTRIBUTES,) * len(site.arguments), convention=site.convention)


def may_be_undefined(instruction: Instruction) -> bool:
    """Whether the result of an instruction that runs as it was written can be undef or poison."""
    if instruction.site is not None:
        return "noundef" not in instruction.site.result and not isinstance(instruction.operands[0], InlineAsm)
    if instruction.opcode == "load":
        return "volatile" not in instruction.flags or not _POISON_METADATA.isdisjoint(instruction.metadata)
    return instruction.opcode != "alloca"
