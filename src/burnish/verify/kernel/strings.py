"""Writes out string functions by `strlen`, `memcpy` and loads, where the two sides call them otherwise.

The `strlen` of an argument stands for the standard's demand that it be a string.
"""

from burnish.ir.builder import Builder
from burnish.ir.edit import remove, replace_uses, split_block
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I8, PTR, VOID, FunctionType, IntType
from burnish.ir.values import FALSE, Bytes, ConstInt, Symbol, Value, const_int, zero
from burnish.semantics.attributes import Role, checked_metadata, row_of
from burnish.semantics.libcalls import library_function
from burnish.verify.kernel.call_attributes import Heading, beyond_library
from burnish.verify.kernel.function_attributes import may_touch_frame
from burnish.verify.kernel.symbols import known_contents

_COPIES, _COMPARISONS = ("strcpy", "stpcpy", "strcat"), ("strcmp", "strncmp")
_LONGEST_TEXT = 32


def expand_string_calls(source: Function, target: Function) -> None:
    """Edits both functions."""
    for names, expand in ((_COPIES, _copy), (_COMPARISONS, _compare)):
        sides = [
            [call for call in function.having(("call",)) if (row := library_function(call)) and row.name in names]
            for function in (source, target)
        ]
        before, after = (
            [(call.callee, *map(_text, [call] * 2, call.arguments[:2])) for call in each] for each in sides
        )
        for call in (*sides[0], *sides[1]) if before != after else ():
            if _is_plain(call):
                expand(call)


def _is_plain(call: Instruction) -> bool:
    """Whether the call claims nothing that its replacement would lose, and `strlen` nothing that it would gain."""
    assert call.site is not None
    function, site = call.block.function, call.site
    callee, strlen = function.module.functions[call.callee or ""], function.module.functions.get("strlen")
    size = IntType(function.module.layout.pointer_bits())
    if strlen is None or strlen.is_definition or strlen.signature is not FunctionType(size, (PTR,), False):
        return False
    if "nobuiltin" in strlen.attributes or any("no-builtin" in name for name in function.attributes):
        return False
    if site.bundles or call.metadata.keys() - checked_metadata(""):
        return False
    if not site.convention == callee.convention == strlen.convention or (call.flags and may_touch_frame(call)):
        return False
    claims = [(callee, Heading.of_call(call)), *((each, Heading.of_function(each)) for each in (callee, strlen))]
    return not any(_restricts_values(heading) or beyond_library(each, heading) for each, heading in claims)


def _restricts_values(heading: Heading) -> bool:
    names = {name for each in (heading.result, *heading.parameters) for name in each} - {"noundef"}
    return any(row is None or row.role is Role.VALUE for row in map(row_of, names))


def _text(call: Instruction, pointer: Value) -> bytes | None:
    """A short constant string, with its terminator."""
    variable = call.block.function.module.variables.get(pointer.name) if isinstance(pointer, Symbol) else None
    contents = variable and known_contents(variable)
    if not isinstance(contents, Bytes) or 0 not in contents.data[:_LONGEST_TEXT]:
        return None
    return contents.data[: contents.data.index(0) + 1]


def _length(builder: Builder, string: Value) -> Instruction:
    return builder.call(builder.function.module.functions["strlen"], string)


def _copy(call: Instruction) -> None:
    builder, (target, source) = Builder.before(call), call.arguments
    start = builder.address(I8, target, _length(builder, target)) if call.callee == "strcat" else target
    length = _length(builder, source)
    # Unlike `memcpy`, these may not copy a string onto itself.
    for name, arguments in (
        ("assume", [builder.icmp("ne", start, source)]),
        ("memcpy", [start, source, builder.binary("add", length, 1), FALSE]),
    ):
        signature = FunctionType(VOID, tuple(each.type for each in arguments), False)
        builder.call_pointer(Symbol(PTR, f"llvm.{name}"), signature, arguments)
    result = builder.address(I8, target, length) if call.callee == "stpcpy" else target
    replace_uses(builder.function, {call: result})
    remove([call])


def _compare(call: Instruction) -> None:
    """With a constant, and only where no more than the sign of the result is used."""
    function, (first, second, *limit) = call.block.function, call.arguments
    is_swapped = _text(call, second) is None
    string, text = (second, _text(call, first)) if is_swapped else (first, _text(call, second))
    users = function.users().get(call, ())
    is_sign = all(user.opcode == "icmp" and zero(call.type) in user.operands for user in users)
    if not text or not is_sign or not all(isinstance(each, ConstInt) and each.value for each in limit):
        return
    builder, after = Builder.before(call), split_block(call)
    block = builder.block
    builder = Builder.before(block.terminator)
    if not limit:
        _length(builder, string)
    result = after.insert(0, Instruction("phi", call.type, []))
    block.instructions.pop()
    compared = text[: limit[0].value] if limit and isinstance(limit[0], ConstInt) else text
    for offset, byte in enumerate(compared):
        builder = Builder(block)
        found = builder.cast("zext", builder.load(I8, builder.address(I8, string, offset), 1), call.type)
        expected = const_int(call.type, byte)
        result.add_incoming(builder.binary("sub", *((expected, found) if is_swapped else (found, expected))), block)
        block = function.add_block("compare", after=block)
        builder.branch(builder.icmp("eq", found, expected), block, after)
    result.add_incoming(zero(call.type), block)
    Builder(block).jump(after)
    replace_uses(function, {call: result})
    remove([call])
