"""The C library's functions of numbers alone that are just operations of the table under another name."""

from burnish.ir.model import Instruction
from burnish.ir.types import DOUBLE, FLOAT, I32, IntType
from burnish.semantics.effects import library_name
from burnish.semantics.integers import EDGE_POISON
from burnish.semantics.table import Operation

_EXACT_ON_FLOATS = {"fabs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "ftrunc", "round": "round"}
_FIND_FIRST_SET = ("ffs", "ffsl", "ffsll")


def library_operation(call: Instruction) -> Operation | None:
    """`ffs` comes as `cttz`: see `is_find_first_set`."""
    name = library_name(call)
    if name is None or len(call.arguments) != 1 or "strictfp" in call.block.function.attributes:
        return None
    type = call.arguments[0].type
    if is_find_first_set(call):
        return Operation("cttz", type, (type,))
    if type is not call.type:
        return None
    if name in ("abs", "labs", "llabs") and isinstance(type, IntType):
        return Operation("abs", type, (type,), frozenset([EDGE_POISON]))
    stem = name.removesuffix("f") if type is FLOAT else name
    fits = type is DOUBLE or (type is FLOAT and stem != name)
    return Operation(_EXACT_ON_FLOATS[stem], type, (type,), call.flags) if fits and stem in _EXACT_ON_FLOATS else None


def is_find_first_set(call: Instruction) -> bool:
    """The result is one more than the count of trailing zeros, or zero for zero."""
    return library_name(call) in _FIND_FIRST_SET and call.type is I32 and isinstance(call.arguments[0].type, IntType)
