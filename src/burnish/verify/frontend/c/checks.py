"""Adds to clang's IR the undefined behaviour of C that the IR defines, or only defers as poison.

Each check is an `llvm.assume`, and adds no branch. The name of its condition starts with `CHECK`, so that the same code
can also be read without the checks, as compilers read it.
"""

from collections.abc import Collection, Sequence
from typing import TypeGuard

from burnish.analysis.induction import unconverted
from burnish.ir.builder import Builder
from burnish.ir.edit import remove, remove_unreachable, replace_uses
from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Block, Function, Instruction
from burnish.ir.types import (
    I1,
    I8,
    PTR,
    VOID,
    ArrayType,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    StructType,
    Type,
    member_type,
)
from burnish.ir.values import CASTS, NULL, TRUE, ConstExpr, ConstInt, Poison, Symbol, Value, const_int, zero
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

CHECK, INDEX_CHECK, CHARACTER_CHECK = "iso.c", "iso.c.index.fits", "iso.c.is.character"
_CTYPE = frozenset(
    ["isalnum", "isalpha", "isblank", "iscntrl", "isdigit", "isgraph", "islower", "isprint", "ispunct", "isspace"]
    + ["isupper", "isxdigit", "tolower", "toupper"]
)
_SHIFTS = ("shl", "lshr", "ashr")
_PROPAGATE_POISON = BINARY | CASTS | {"icmp", "getelementptr"}


def flag_signed_shifts(function: Function) -> None:
    """Replaces each check of `-fsanitize=shift-base` by `nuw nsw` on its shift, which says the same."""
    for check in [block for block in function.blocks if _is_shift_check(block)]:
        (join,) = check.successors
        (is_valid,) = join.phis
        head, rest = is_valid.targets[0], join.terminator.targets[0]
        # Clang has folded a shift of constants, and warns if it overflows.
        if rest.instructions[0].opcode == "shl" and not isinstance(is_valid.operands[1], ConstInt):
            rest.instructions[0].flags = frozenset(["nuw", "nsw"])
        # The operands have been computed in `head`, so the shift and what follows it go there.
        rest.instructions[0].records = head.instructions.pop().records + rest.instructions[0].records
        for item in rest.instructions:
            head.append(item)
        for phi in (phi for successor in head.successors for phi in successor.phis):
            phi.substitute({}, {rest: head})
        function.blocks[:] = [block for block in function.blocks if block not in (check, join, rest)]
    remove_unreachable(function)


def drop_checks(function: Function) -> None:
    """Leaves the undefined behaviour that compilers use."""
    for shift in function.having(("shl",)):
        shift.flags -= {"nuw", "nsw"}
    remove([call for call in function.having(("call",)) if check_name(call)])


def check_name(item: Instruction) -> str:
    """What it checks, if it is a check."""
    condition = item.operands[-1] if item.callee == "llvm.assume" else None
    return condition.name if isinstance(condition, Instruction) and condition.name.startswith(CHECK) else ""


def _is_shift_check(block: Block) -> bool:
    is_jump = len(block.successors) == 1 and "nosanitize" in block.terminator.metadata
    return is_jump and block.name.rstrip("0123456789") == "check"


def check_reads(function: Function, registers: Collection[Value]) -> list[Instruction]:
    """Before promotion, adds a check to each read of a variable whose address is never taken (C11 6.3.2.1p2)."""
    loads = [load for load in function.having(("load",)) if load.operands[0] in registers]
    return [_assume_not_poison(load) for load in loads]


def drop_checks_of_written(function: Function, checks: list[Instruction]) -> None:
    """After promotion, an unwritten variable is poison, which only a phi passes on unchecked."""
    users = function.users()
    poisons: list[Value] = [value for value in users if isinstance(value, Poison)]
    suspects = reachable(poisons, lambda value: [user for user in users.get(value, ()) if user.opcode == "phi"])
    needless = [check for check in checks if check.operands[0] not in suspects]
    remove([*needless, *(users[check][0] for check in needless)])


def check_booleans(function: Function, registers: Collection[Value]) -> None:
    """Before promotion, which drops `!range`: a `_Bool` that is part of a local may have been given any byte."""
    for load in function.having(("load",)):
        base = underlying_object(load.operands[0])
        if "range" in load.metadata and base not in registers and _is(base, "alloca"):
            builder = Builder.after(load)
            _assume(builder, builder.icmp("ule", load, 1), "is.bool")


def freeze_characters(function: Function) -> None:
    """A character of a local that stays in memory, and that no call can have filled, may be read unwritten."""
    filled = {
        underlying_object(each) for call in function.having(("call",)) if _may_write(call) for each in call.operands
    }
    for load in function.having(("load",)):
        base = underlying_object(load.operands[0])
        if load.type is I8 and _is(base, "alloca") and base not in filled:
            frozen = Builder.after(load).freeze(load)
            replace_uses(function, {load: frozen})
            frozen.operands = [load]


def _may_write(call: Instruction) -> bool:
    return not (call.callee or "").startswith(("llvm.lifetime.", "llvm.memset."))


def check_operations(function: Function) -> None:
    """C has no poison: an operation that gives it is undefined, even if its result is never used."""
    for block in function.blocks:
        #: The values whose poison is undefined anyway, before any call has the chance not to return.
        fatal: set[Value] = set()
        for item in block.instructions[::-1]:
            if item.site and not intrinsic_name(item):
                passed = zip(item.arguments, item.site.arguments, strict=True)
                fatal = {argument for argument, attributes in passed if "noundef" in attributes}
            elif item.opcode in ("load", "store", "br"):
                fatal.update(item.operands[-1:])
            elif item not in fatal and _may_give_poison(item):
                _assume_not_poison(item)
                fatal.add(item)
            elif item not in fatal and isinstance(item.element_type, StructType) and item.opcode == "getelementptr":
                builder = Builder.before(item)
                _assume(builder, builder.icmp("ne", item.operands[0], NULL), f"{CHECK}.struct.is.not.null")
            if item in fatal and item.opcode in _PROPAGATE_POISON:
                fatal.update(item.operands)
            if (
                item.opcode in _SHIFTS
                and _is(amount := item.operands[1], "trunc")
                and amount.name.startswith("sh_prom")
            ):
                builder = Builder.before(item)
                width = function.module.layout.bits(item.type.scalar)
                _assume(builder, builder.icmp("ult", amount.operands[0], width), f"{CHECK}.shift.is.narrow")
            if item.opcode == "alloca" and item.operands:
                builder = Builder.before(item)
                _assume(builder, builder.icmp("sgt", unconverted(item.operands[0]), 0), f"{CHECK}.length.is.positive")


def check_characters(function: Function) -> None:
    """The functions of <ctype.h> take an `unsigned char` or `EOF` (C11 7.4p1)."""
    for call in function.having(("call",)):
        if call.callee in _CTYPE and library_function(call):
            builder = Builder.before(call)
            _assume(builder, builder.icmp("ule", builder.binary("add", call.arguments[0], 1), 256), CHARACTER_CHECK)


def _may_give_poison(item: Instruction) -> bool:
    if not isinstance(item.type, IntType | PointerType):
        return False
    if item.opcode == "getelementptr":
        return bool(item.flags) and any(index is not zero(index.type) for index in item.operands[1:])
    if item.opcode in _SHIFTS and not item.flags:
        return not isinstance(amount := item.operands[1], ConstInt) or amount.value >= amount.type.bits
    if intrinsic_name(item) in ("ctlz", "cttz", "abs"):
        return item.arguments[1] is TRUE
    return item.opcode in ("fptosi", "fptoui") or (item.opcode in BINARY and bool(item.flags))


def check_indices(function: Function, checked: set[Instruction]) -> None:
    """An index stays within its array, even if the array is a member or a row of a larger object (C11 6.5.6p8)."""
    users = function.users()
    for address in function.having(("getelementptr",)):
        array, base, index = address.element_type, address.operands[0], address.operands[-1]
        if len(address.operands) == 2 and _is(base, "getelementptr") and base.name.startswith("arraydecay"):
            is_element = isinstance(base.element_type, ArrayType) and base.element_type.element is array
            array, base = base.element_type if is_element else None, base.operands[0]
        elif len(address.operands) != 3:
            continue
        # One of at most one element may be the old spelling of a flexible array member.
        if (
            address in checked
            or not isinstance(array, ArrayType)
            or array.count <= 1
            or _is_whole(function, base, array)
        ):
            continue
        checked.add(address)
        limit = array.count - any(_selects_element(user, address) for user in users.get(address, ()))
        if not isinstance(index, ConstInt) or index.value > limit:
            builder = Builder.before(address)
            _assume(builder, builder.icmp("ule", index, limit), INDEX_CHECK)


def _selects_element(user: Instruction, address: Value) -> bool:
    """Whether it needs an element at the address, which then cannot be the one past the end."""
    is_member = user.opcode == "getelementptr" and len(user.operands) > 2
    return is_member or (user.opcode in ("load", "store") and user.operands[-1] is address)


def _is_whole(function: Function, base: Value, array: ArrayType) -> bool:
    variable = function.module.variables.get(base.name) if isinstance(base, Symbol) else None
    return variable.definition.value_type is array if variable else _is(base, "alloca") and base.element_type is array


def check_whole_structs(function: Function, members: Collection[tuple[Type, int]]) -> None:
    """To access a member shows that its struct is there and aligned, and that `members` of it have their types.

    A load of each end says so, and one of each of those members.
    """
    layout, users = function.module.layout, function.users()
    for address in function.having(("getelementptr",)):
        struct, base = address.element_type, address.operands[0]
        accesses = [user for user in users.get(address, ()) if user.opcode in ("load", "store")]
        if not isinstance(struct, StructType) or not struct.name.startswith("%struct.") or not address.operands[2:]:
            continue
        has_trailing_array = isinstance(member_type(struct, len(struct.fields) - 1), ArrayType)
        size = layout.field_offsets(struct)[-2] if has_trailing_array else layout.size(struct)
        for access in (each for each in accesses if each.operands[-1] is address and size):
            builder = Builder.before(access)
            builder.load(I8, base, access.align)
            last = builder.address(I8, base, size - 1)
            last.flags = frozenset(["inbounds"])
            builder.load(I8, last)
            for index in sorted(index for owner, index in members if owner is struct):
                _load_sibling(builder, access, address, index)


def loaded_members(function: Function) -> set[tuple[Type, int]]:
    """Each as its struct and its index there."""
    addresses = (load.operands[0] for load in function.having(("load",)))
    fields = (each for each in addresses if _is(each, "getelementptr") and len(each.operands) == 3)
    return {
        (each.element_type, each.operands[2].value)
        for each in fields
        if isinstance(each.element_type, StructType) and isinstance(each.operands[2], ConstInt)
    }


def _load_sibling(builder: Builder, access: Instruction, address: Instruction, index: int) -> None:
    """With the type tag that clang would give the load, if the access has one for a member of just this struct."""
    struct, module, own = address.element_type, builder.function.module, address.operands[2]
    if "tbaa" not in access.metadata or not isinstance(struct, StructType) or not isinstance(own, ConstInt):
        return
    base, _, offset, *_ = module.metadata[access.metadata["tbaa"]].items
    name, *parts = module.metadata[base].items
    offsets = [f"i64 {each}" for each in module.layout.field_offsets(struct)[:-1]]
    types = dict(zip(parts[1::2], parts[::2], strict=False))
    is_own = name in (f'!"{struct.name.removeprefix("%struct.")}"', '!""') and list(types) == offsets
    if is_own and offset == offsets[own.value] and isinstance(struct.fields[index], IntType | FloatType | PointerType):
        sibling = builder.insert(address.copy())
        sibling.operands[2] = const_int(own.type, index)
        tag = module.metadata.add(f"!{{{base}, {types[offsets[index]]}, {offsets[index]}}}")
        builder.load(struct.fields[index], sibling).metadata = {"tbaa": tag}


def orders_unrelated_pointers(function: Function) -> bool:
    """Whether `<` or `-` is applied to pointers that are not derived from the same ones (C11 6.5.6p9, 6.5.8p5)."""

    def origins(pointer: Value) -> set[Value]:
        return {each for each in reachable([pointer], _bases) if not _bases(each) and not isinstance(each, Poison)}

    ordered = (item for item in function.having(("icmp",)) if item.predicate not in ("eq", "ne"))
    pairs = [item.operands for item in ordered if item.operands[0].type is PTR and NULL not in item.operands]
    for item in function.having(("sub",)):
        if item.name.startswith("sub.ptr.sub"):
            pairs.append([each.operands[0] if _is(each, "ptrtoint") else each for each in item.operands])
    # A helper is given the two ends of one array.
    given = set(function.arguments) if function.is_local else set()
    return any(origins(first) - given != origins(second) - given for first, second in pairs)


def _bases(pointer: Value) -> Sequence[Value]:
    if isinstance(pointer, Instruction | ConstExpr) and pointer.opcode in ("getelementptr", "phi"):
        return pointer.operands if pointer.opcode == "phi" else pointer.operands[:1]
    return ()


def underlying_object(pointer: Value) -> Value:
    while _is(pointer, "getelementptr"):
        pointer = pointer.operands[0]
    return pointer


def _is(value: Value, opcode: str) -> TypeGuard[Instruction]:
    return isinstance(value, Instruction) and value.opcode == opcode


def _assume_not_poison(item: Instruction) -> Instruction:
    """The condition holds of every value, undef included."""
    builder = Builder.after(item)
    opcode, predicate = ("icmp", "uge") if isinstance(item.type, IntType | PointerType) else ("fcmp", "true")
    condition = builder.insert(Instruction(opcode, I1, [item, zero(item.type)], predicate=predicate))
    _assume(builder, condition, f"{CHECK}.{intrinsic_name(item) or item.opcode}.is.defined")
    return condition


def _assume(builder: Builder, condition: Instruction, name: str) -> None:
    condition.name = name
    builder.call(builder.function.module.declare("llvm.assume", FunctionType(VOID, (I1,), False)), condition)
