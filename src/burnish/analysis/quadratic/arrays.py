"""Recognises the linear operations on an array: a search through it, and a shift of its elements."""

from burnish.analysis.access_paths import AccessPath, access_path, is_load, is_pointer_load
from burnish.analysis.affine import Affine, affine_form
from burnish.analysis.guards import comparisons_in
from burnish.analysis.induction import inductions, unconverted
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Argument, Instruction
from burnish.ir.types import PTR, ArrayType
from burnish.ir.values import ConstInt, Symbol, Value
from burnish.semantics.libcalls import library_name
from burnish.semantics.operations import intrinsic_name

#: An array of a fixed size with no more elements is searched quickly enough.
_FEW_ELEMENTS = 256
_DEEPEST_ADDRESS = 8


def searched_up_to(cfg: CFG, loop: Loop) -> Instruction | None:
    """For a loop that counts up until it finds an equal element, its limit: a load, or a variable of the outer loop."""
    if len(loop.exits) < 2 or any(item.opcode == "store" or _is_of_small_array(item) for item in loop.instructions()):
        return None
    tests = (each.terminator.operands[:1] for each in loop.blocks if each.terminator.opcode == "br")
    if not any(isinstance(each, Instruction) and _compares_element(loop, each) for test in tests for each in test):
        return None
    rising = {each.phi for each in inductions(loop).values() if (each.stride or 0) > 0}
    outer = loop.parent.header.phis if loop.parent else []
    for test in comparisons_in(cfg, loop):
        counter, limit = unconverted(test.left), unconverted(test.right)
        is_counted = counter in rising and test.predicate[-2:] in ("lt", "ne")
        if is_counted and isinstance(limit, Instruction) and (limit.opcode == "load" or limit in outer):
            return limit
    return None


def _compares_element(loop: Loop, test: Instruction) -> bool:
    """With a key, and not with a constant as a scan of text does."""
    if test.opcode != "icmp" or test.predicate not in ("eq", "ne"):
        return False
    sides = [unconverted(each) for each in test.operands]
    own = [each for each in sides if isinstance(each, Instruction) and loop.defines(each)]
    if calls := [each for each in own if each.site and len(each.arguments) > 1]:
        return not any(isinstance(argument, Symbol) for each in calls for argument in each.arguments[1:2])
    is_of_variables = all(isinstance(each, Instruction | Argument) for each in sides)
    return is_of_variables and all(each.opcode == "load" for each in own) and bool(own)


def _is_of_small_array(item: Instruction) -> bool:
    is_indexed = item.opcode == "getelementptr" and not isinstance(item.operands[-1], ConstInt)
    return is_indexed and isinstance(item.element_type, ArrayType) and 1 < item.element_type.count <= _FEW_ELEMENTS


def raised_cell(store: Instruction) -> AccessPath | None:
    """The cell of `s->count++` or `s->top++`."""
    value, address = store.operands
    form = affine_form(value) if isinstance(value, Instruction) else None
    old = form.shifted_atom if form and form.constant > 0 else None
    if not isinstance(old, Instruction) or old.opcode != "load":
        return None
    return cell if (cell := access_path(address)) == access_path(old.operands[0]) else None


def shifted_array(call: Instruction) -> Value | None:
    """The `a` of `memmove(a + i, a + i + 1, n)`, unless it is an array of a fixed size."""
    if (intrinsic_name(call) or library_name(call)) != "memmove" or isinstance(call.arguments[2], ConstInt):
        return None
    arrays: list[Value] = []

    def expanded(value: Value, depth: int = _DEEPEST_ADDRESS) -> Affine[Value | AccessPath]:
        value = unconverted(value)
        if isinstance(value, Instruction) and depth and (form := affine_form(value)):
            return form.substitute(lambda each: expanded(each, depth - 1))
        arrays.extend([value] * (value.type is PTR))
        return Affine({access_path(value.operands[0]) if is_load(value) else value: 1})

    distance = expanded(call.arguments[0]) - expanded(call.arguments[1])
    if distance.terms or not distance.constant or not arrays:
        return None
    return arrays[0] if is_pointer_load(arrays[0]) or isinstance(arrays[0], Argument) else None
