"""Adds to clang's IR the undefined behaviour of C that the IR defines, or only defers as poison.

Each check is an `llvm.assume`, and adds no branch. The name of its condition starts with `CHECK`, so that the same code
can also be read without the checks, as compilers read it.
"""

from bisect import bisect_right
from collections.abc import Collection
from functools import partial, reduce

from burnish.analysis.induction import unconverted
from burnish.ir.builder import Builder
from burnish.ir.edit import remove, remove_unreachable, replace_uses
from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Block, Function, Instruction, is_instruction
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
    VectorType,
    member_type,
)
from burnish.ir.values import CASTS, NULL, TRUE, ConstExpr, ConstInt, Poison, Symbol, Value, const_int, zero
from burnish.semantics.effects import BLOCK_WRITES
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.c_demands import CHECK

INDEX_CHECK, CHARACTER_CHECK = f"{CHECK}.index.fits", f"{CHECK}.is.character"
READ_CHECK = f"{CHECK}.load.is.defined"
#: The name of a load that only makes the claim of its tag.
PROBE = f"{CHECK}.probe"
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
        # Clang has folded a shift of constants, which `constants` checks.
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


def check_reads(function: Function, registers: Collection[Value]) -> dict[Instruction, bool]:
    """Before promotion, adds a check to each read of a variable whose address is never taken (C11 6.3.2.1p2).

    Each comes with whether it only copies a pointer, which is a use that promotion would hide from the kernel.
    """
    loads = [load for load in function.having(("load",)) if underlying_object(load.operands[0]) in registers]
    users = function.users()
    copied = {
        load for load in loads if load.type is PTR and not any(_shows(each, load) for each in users.get(load, ()))
    }
    return {_assume_not_poison(load): load in copied for load in loads}


def _shows(user: Instruction, pointer: Value) -> bool:
    """Whether this use of a pointer is sure to outlast promotion and inlining."""
    if user.site:
        callee = user.block.function.module.functions.get(user.callee or "")
        return not (callee and callee.is_definition)
    if user.opcode == "store":
        return user.operands[0] is not pointer or not is_instruction(underlying_object(user.operands[1]), "alloca")
    return user.opcode in ("load", "getelementptr", "ret")


def drop_checks_of_written(function: Function, checks: dict[Instruction, bool]) -> None:
    """After promotion, an unwritten variable is poison, which only a phi passes on unchecked."""
    users = function.users()
    poisons: list[Value] = [value for value in users if isinstance(value, Poison)]
    suspects = reachable(poisons, lambda value: [user for user in users.get(value, ()) if user.opcode == "phi"])
    needless = [check for check, is_copy in checks.items() if not is_copy and check.operands[0] not in suspects]
    remove([*needless, *(users[check][0] for check in needless)])


def check_folded(function: Function) -> None:
    """Before promotion: clang has made poison of an undefined operation on constants, which may then go unused."""
    for store in function.having(("store",)):
        if isinstance(store.operands[0], Poison) and isinstance(store.operands[0].type, IntType):
            builder = Builder.before(store)
            _assume(builder, builder.icmp("uge", store.operands[0], 0), f"{CHECK}.constant.is.defined")


def check_booleans(function: Function, registers: Collection[Value]) -> None:
    """Before promotion, which drops `!range`: a `_Bool` that is part of a local may have been given any byte."""
    for load in function.having(("load",)):
        base = underlying_object(load.operands[0])
        if "range" in load.metadata and base not in registers and is_instruction(base, "alloca"):
            builder = Builder.after(load)
            _assume(builder, builder.icmp("ule", load, 1), "is.bool")


def freeze_characters(function: Function) -> None:
    """A character of a local that stays in memory, and that no call can have filled, may be read unwritten."""
    filled = {
        underlying_object(each) for call in function.having(("call",)) if _may_write(call) for each in call.operands
    }
    for load in function.having(("load",)):
        base = underlying_object(load.operands[0])
        if load.type is I8 and is_instruction(base, "alloca") and base not in filled:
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
            elif item not in fatal and _is_first_part(item):
                builder = Builder.before(item)
                second = builder.address(I8, item.operands[0], 1)
                second.name, second.flags = f"{CHECK}.second.byte", frozenset(["inbounds"])
                _assume(builder, builder.icmp("uge", second, NULL), f"{CHECK}.object.is.there")
            elif item.opcode in ("extractelement", "insertelement") and not isinstance(item.operands[-1], ConstInt):
                builder, vector = Builder.before(item), item.operands[0].type
                assert isinstance(vector, VectorType)
                _assume(builder, builder.icmp("ult", item.operands[-1], vector.count), f"{CHECK}.lane.is.there")
            if item in fatal and item.opcode in _PROPAGATE_POISON:
                fatal.update(item.operands)
            if (
                item.opcode in _SHIFTS
                and is_instruction(amount := item.operands[1], "trunc")
                and amount.name.startswith("sh_prom")
            ):
                builder = Builder.before(item)
                width = function.module.layout.bits(item.type.scalar)
                _assume(builder, builder.icmp("ult", amount.operands[0], width), f"{CHECK}.shift.is.narrow")
            if item.opcode == "shl" and "nsw" in item.flags and not _is_positive(item.operands[1]):
                # Its flags allow a negative number to be shifted by zero.
                builder = Builder.before(item)
                _assume(builder, builder.icmp("sge", item.operands[0], 0), f"{CHECK}.shl.is.defined")
            if item.opcode == "alloca" and item.operands:
                builder = Builder.before(item)
                _assume(builder, builder.icmp("sgt", unconverted(item.operands[0]), 0), f"{CHECK}.length.is.positive")


def _is_positive(value: Value) -> bool:
    return isinstance(value, ConstInt) and value.signed > 0


def check_characters(function: Function) -> None:
    """The functions of <ctype.h> take an `unsigned char` or `EOF` (C11 7.4p1)."""
    for call in function.having(("call",)):
        if call.callee in _CTYPE and library_function(call):
            builder = Builder.before(call)
            _assume(builder, builder.icmp("ule", builder.binary("add", call.arguments[0], 1), 256), CHARACTER_CHECK)


def _is_first_part(item: Instruction) -> bool:
    """Whether it selects the start of a struct or a row behind a pointer, which the IR allows even if there is none."""
    if item.opcode != "getelementptr" or len(item.operands) != 3 or item.element_type is None:
        return False
    function = item.block.function
    return not declared_type(function, item.operands[0]) and function.module.layout.size(item.element_type) > 0


def _may_give_poison(item: Instruction) -> bool:
    if not isinstance(item.type, IntType | PointerType):
        return False
    if item.opcode == "getelementptr":
        return bool(item.flags) and any(index is not zero(index.type) for index in item.operands[1:])
    if item.opcode in _SHIFTS and not item.flags:
        return not isinstance(amount := item.operands[1], ConstInt) or amount.value >= amount.type.bits
    if intrinsic_name(item) == "abs":
        return item.arguments[1] is TRUE
    return item.opcode in ("fptosi", "fptoui") or (item.opcode in BINARY and bool(item.flags))


def check_indices(function: Function, checked: set[tuple[Instruction, Instruction]]) -> None:
    """An index stays within its array, even if the array is a member or a row of a larger object (C11 6.5.6p8).

    A member that is no array counts as an array of one element (6.5.6p7). `checked` has each address with each
    instruction before which it has been checked: its own, or one that needs an element there.
    """
    users, wide = function.users(), IntType(function.module.layout.index_bits())
    for address in function.having(("getelementptr",)):
        if not (extent := extent_of(function, address)):
            continue
        (count, indices), uses = extent, users.get(address, [])
        sites = [user for user in uses if _selects_element(user, address)]
        if not sites or any(user not in sites or user.block is not address.block for user in uses):
            sites.append(address)
        known = [each.signed for each in indices if isinstance(each, ConstInt)]
        for site in (site for site in sites if (address, site) not in checked):
            checked.add((address, site))
            if isinstance(count, int) and len(known) == len(indices) and 0 <= sum(known) < count + (site is address):
                continue
            builder = Builder.before(site)
            parts = [each if each.type is wide else builder.cast("sext", each, wide) for each in indices]
            place = reduce(partial(builder.binary, "add"), parts or [zero(wide)])
            _assume(builder, builder.icmp("ule" if site is address else "ult", place, count), INDEX_CHECK)


def extent_of(function: Function, address: Instruction) -> tuple[Value | int, list[Value]] | None:
    """The length of the inner array that an address lies in, and the indices that add up to its place there."""
    pointer: Value = address
    element, indices = address.element_type, list[Value]()
    while is_instruction(pointer, "getelementptr") and len(pointer.operands) == 2 and pointer.element_type is element:
        if indices and (length := _row_length(pointer.operands[1])) and length is not _row_length(indices[0]):
            return length, indices
        indices.insert(0, pointer.operands[1])
        pointer = pointer.operands[0]
    if is_instruction(pointer, "getelementptr") and len(pointer.operands) == 3:
        outer, index = pointer.element_type, pointer.operands[2]
        if isinstance(outer, ArrayType) and declared_type(function, pointer.operands[0]) is outer:
            return None
    else:
        outer, index = _place_in_variable(function, pointer, element)
    if isinstance(outer, StructType) and isinstance(index, ConstInt):
        # Characters may run over all of an object, and a union's type shows only one member.
        is_member = outer.fields[index.value] is element is not I8 and not outer.name.startswith("%union.")
        return (1, indices) if indices and is_member else None
    # One of at most one element may be the old spelling of a flexible array member.
    if not isinstance(outer, ArrayType) or outer.count <= 1 or (indices and outer.element is not element):
        return None
    return outer.count, [each for each in (index, *indices) if each is not zero(each.type)]


def _row_length(index: Value) -> Value | None:
    """If the index counts rows of variable length. Clang calls each of the program's own products `mul`."""
    if is_instruction(index, "mul") and "nsw" in index.flags and not index.name.startswith("mul"):
        return index.operands[1]
    return None


def _place_in_variable(function: Function, pointer: Value, element: Type | None) -> tuple[Type | None, Value]:
    """The inner array or struct of which a constant points to an element, and its index. Clang keeps only an offset."""
    layout, offset, outer, index = function.module.layout, 0, None, 0
    if isinstance(pointer, ConstExpr) and pointer.opcode == "getelementptr" and pointer.element_type:
        offset = layout.constant_offset(pointer.element_type, pointer.operands[1:]) or 0
        pointer = pointer.operands[0]
    variable = function.module.variables.get(pointer.name) if isinstance(pointer, Symbol) else None
    type = whole = variable and variable.definition.value_type
    # Characters may run over all of an object, and a struct without a name has the shape of its initialiser.
    while type is not element and element is not I8 and type and 0 <= offset < layout.size(type):
        if isinstance(type, ArrayType):
            index = offset // layout.size(type.element)
        elif isinstance(type, StructType) and type.name.startswith("%struct."):
            index = bisect_right(layout.field_offsets(type)[:-1], offset) - 1
        else:
            break
        outer, type, offset = type, member_type(type, index), offset - layout.member_offset(type, index)
    is_inner = type is element and not offset and not (outer is whole and isinstance(outer, ArrayType))
    return outer if is_inner else None, const_int(IntType(layout.index_bits()), index)


def _selects_element(user: Instruction, address: Instruction) -> bool:
    """Whether it needs an element at the address, which then cannot be the one past the end."""
    if user.opcode == "getelementptr":
        return len(user.operands) > 2 or _row_length(address.operands[-1]) not in (None, _row_length(user.operands[-1]))
    if intrinsic_name(user) in BLOCK_WRITES:
        return isinstance(size := user.arguments[2], ConstInt) and size.value > 0
    is_access = user.opcode in ("load", "store", "atomicrmw", "cmpxchg")
    return is_access and user.operands[user.opcode == "store"] is address


def declared_type(function: Function, base: Value) -> Type | None:
    """Of the variable that a pointer is the address of."""
    if isinstance(base, Symbol) and (variable := function.module.variables.get(base.name)):
        return variable.definition.value_type
    return base.element_type if is_instruction(base, "alloca") else None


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
    fields = (each for each in addresses if is_instruction(each, "getelementptr") and len(each.operands) == 3)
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
    base, _, offset, *claims = module.metadata[access.metadata["tbaa"]].items
    name, *parts = module.metadata[base].items
    offsets = [f"i64 {each}" for each in module.layout.field_offsets(struct)[:-1]]
    types = dict(zip(parts[1::2], parts[::2], strict=False))
    is_own = name in (f'!"{struct.name.removeprefix("%struct.")}"', '!""') and list(types) == offsets
    if is_own and offset == offsets[own.value] and isinstance(struct.fields[index], IntType | FloatType | PointerType):
        sibling = builder.insert(address.copy())
        sibling.operands[2] = const_int(own.type, index)
        tag = module.metadata.add(f"!{{{', '.join([base, types[offsets[index]], offsets[index], *claims])}}}")
        builder.load(struct.fields[index], sibling).metadata = {"tbaa": tag}


def underlying_object(pointer: Value) -> Value:
    while isinstance(pointer, Instruction | ConstExpr) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    return pointer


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
