"""Finds the hazards that are easier to see in a function's IR than in its syntax tree. `hazards` says what one is."""

from collections.abc import Sequence

from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.tbaa import Tags
from burnish.ir.types import PTR, ArrayType, StructType, Type
from burnish.ir.values import ConstExpr, Poison, Undef, Value
from burnish.semantics.libcalls import library_function
from burnish.verify.frontend.c.checks import CHECK, declared_type, extent_of, is_instruction, underlying_object


def unrelated_pointers(function: Function) -> int:
    """How many pairs of pointers that are not derived from the same ones meet in `<` or `-` (C11 6.5.6p9, 6.5.8p5)."""

    def origins(pointer: Value) -> set[Value]:
        return {each for each in reachable([pointer], _bases) if not _bases(each) and not isinstance(each, Poison)}

    ordered = (item for item in function.having(("icmp",)) if item.predicate not in ("eq", "ne"))
    pairs = [item.operands for item in ordered if item.operands[0].type is PTR and not item.name.startswith(CHECK)]
    for item in function.having(("sub",)):
        if item.name.startswith("sub.ptr.sub"):
            pairs.append([each.operands[0] if is_instruction(each, "ptrtoint") else each for each in item.operands])
    # A helper is given the two ends of one array.
    given = set(function.arguments) if function.is_local else set()
    distinct = {frozenset(frozenset(origins(each) - given) for each in pair) for pair in pairs}
    return sum(len(pair) > 1 for pair in distinct)


def chosen_arrays(function: Function) -> int:
    """How many accesses and addresses depend on a choice among pointers, of which one is into an inner array."""

    def arms(pointer: Value) -> Sequence[Value]:
        if is_instruction(pointer, "phi") and pointer not in reachable(pointer.operands, _bases):
            return pointer.operands
        return pointer.operands[1:] if is_instruction(pointer, "select") else ()

    def is_unchecked(user: Instruction, base: Value) -> bool:
        if user.opcode != "getelementptr":
            extent = extent_of(function, base) if is_instruction(base, "getelementptr") else None
            return bool(extent and extent[1])
        moved = user.copy()
        moved.operands[0] = base
        return len(user.operands) == 2 and extent_of(function, moved) is not None

    return sum(
        any(is_unchecked(user, base) for base in reachable(arms(user.operands[user.opcode == "store"]), arms))
        for user in function.having(("getelementptr", "load", "store"))
    )


def missing_results(function: Function) -> int:
    """How many of its returns may give no value, as after a `switch` that has only the cases of an enumeration."""

    def choices(value: Value) -> Sequence[Value]:
        return value.operands if is_instruction(value, "phi") else ()

    returns = function.having(("ret",))
    return sum(any(isinstance(each, Undef) for each in reachable(item.operands, choices)) for item in returns)


def shapeless_variables(module: Module) -> set[str]:
    """The static variables whose types in the IR hide their arrays: unions, and those shaped by an initialiser."""
    return {
        name.split(".")[1 if "." in name else 0]
        for name, variable in module.variables.items()
        for part in reachable([variable.definition.value_type], parts_of)
        if isinstance(part, StructType) and not part.name.startswith("%struct.")
    }


def punned_types(function: Function) -> set[tuple[Type, Type]]:
    """The type of each variable that is accessed as a type which is no part of it, with that type (C11 6.5p7)."""
    tags, found = Tags(function.module.metadata), set()
    for access in function.having(("load", "store")):
        declared, tag = declared_type(function, underlying_object(access.operands[-1])), tags.of(access)
        type = access.type if access.opcode == "load" else access.operands[0].type
        if declared and tag and not tag.aliases_all and type not in reachable([declared], parts_of):
            found.add((declared, type))
    return found


def parts_of(type: Type) -> Sequence[Type]:
    return [type.element] if isinstance(type, ArrayType) else type.fields if isinstance(type, StructType) else ()


def _bases(pointer: Value) -> Sequence[Value]:
    if isinstance(pointer, Instruction | ConstExpr) and pointer.opcode in ("getelementptr", "phi"):
        return pointer.operands if pointer.opcode == "phi" else pointer.operands[:1]
    return ()


def uses_after_free(function: Function) -> int:
    """How many uses of a pointer may follow the `free` of it, which makes its value indeterminate (C11 6.2.4p2).

    Accesses and calls are left out, since the kernel checks those.
    """
    users, found = function.users(), set[Instruction]()
    for call in function.having(("call",)):
        if (row := library_function(call)) and row.deallocation:
            pointer = call.arguments[row.deallocation.argument]
            uses = {user for user in users.get(pointer, ()) if _uses_value(user, pointer)}
            found |= uses and uses & _following(call, until=pointer)
    return len(found)


def _uses_value(user: Instruction, pointer: Value) -> bool:
    is_stored = user.opcode == "store" and user.operands[0] is pointer
    is_operand = user.opcode in ("icmp", "ptrtoint", "ret", "getelementptr")
    return is_stored or (is_operand and not user.name.startswith(CHECK))


def _following(start: Instruction, until: Value) -> set[Instruction]:
    """What may run after `start`, before the value `until` is computed anew."""
    home = until.block if isinstance(until, Instruction) else None
    blocks = reachable(start.block.successors, lambda block: () if block is home else block.successors) - {home}
    rest = start.block.instructions[start.block.instructions.index(start) + 1 :]
    return {*rest, *(item for block in blocks if block for item in block.instructions)}
