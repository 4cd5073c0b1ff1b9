"""Finds the hazards that are easier to see in a function's IR than in its syntax tree. `hazards` says what one is."""

from collections.abc import Sequence

from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import PTR, ArrayType, StructType, Type
from burnish.ir.values import ConstExpr, Poison, Value
from burnish.semantics.libcalls import library_function
from burnish.verify.frontend.c.checks import CHECK, declared_type, is_instruction, underlying_object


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
    return is_stored or (user.opcode in ("icmp", "ptrtoint", "ret") and not user.name.startswith(CHECK))


def _following(start: Instruction, until: Value) -> set[Instruction]:
    """What may run after `start`, before the value `until` is computed anew."""
    home = until.block if isinstance(until, Instruction) else None
    blocks = reachable(start.block.successors, lambda block: () if block is home else block.successors) - {home}
    rest = start.block.instructions[start.block.instructions.index(start) + 1 :]
    return {*rest, *(item for block in blocks if block for item in block.instructions)}
