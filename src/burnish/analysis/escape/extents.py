"""The bytes that a call of the C library reads and writes, in terms of its own arguments and result."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from burnish.analysis.access_paths import split_address
from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import IntType
from burnish.ir.values import Bytes, ConstInt, Symbol, Value, const_int
from burnish.semantics.libcall_types import Dereferenced, Extent, LibraryFunction, PointerParameter

_PRINTED = re.compile(rb"%[-+ #0']*(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?(?P<length>[hljztL]*)(?P<kind>.)", re.S)
_SCANNED = re.compile(rb"%(?P<skip>\*?)(?P<width>\d*)(?P<length>[hljztL]*)(?P<kind>\[\^?.[^\]]*\]|.)", re.S)
_KINDS = b"diouxXaAeEfFgGcspn["
_MODIFIERS = rb"%[-+ #0'*$.\dhljztLq]*"
#: Formats that write more than their call shows. One has `%n`. Another may print a zero byte and then fail, at a wide
#: character or by its length: the result then counts nothing, and the text does not end at its first zero.
STORES_COUNT = re.compile(_MODIFIERS + b"n")
FAILS_AFTER_ZERO = re.compile(_MODIFIERS + rb"[cC][^\0]*" + _MODIFIERS + rb"([sSC*]|lc|\d{5})")

#: These may stop far short of the end of a string. To look at all of it on each call could take quadratic time.
_STOPS_EARLY = re.compile(r"str(case)?(cmp|str)|str(coll|chr|chrnul|c?spn|pbrk)|ato\w+|\w*(strto\w+|sscanf)")
_PREFIX_BYTES = 64
_WRITES_STRING = re.compile(r"(__)?(st[rp]cpy|strn?cat)(_chk)?")
#: These end at a zero byte, so their size may be more than is there.
_READS_PREFIX = re.compile(r"(__)?st[rp]n\w+|mbtowc")
#: For each, the argument that limits what it writes. Nothing says how much that was, and the buffer may be smaller.
_WRITE_LIMITS = {"fgets": 1, "getcwd": 1}
#: The result counts the units that were written, but for a last one: the terminator, or a part of an element.
_COUNTS_WRITTEN = re.compile(r"(__)?v?sn?printf(_chk)?|fread|read|pread(64)?|recv|readlink")


@dataclass(frozen=True)
class Span:
    """At most `most` units of `unit` bytes: one more than `count`, or, if that is negative, a string."""

    pointer: Value
    unit: Value
    most: Value
    count: Value

    @property
    def sizes(self) -> tuple[Value, Value, Value]:
        return self.unit, self.most, self.count

    @property
    def may_be_string(self) -> bool:
        return self.count is not self.most

    @property
    def is_string(self) -> bool:
        return isinstance(self.count, ConstInt) and self.count.signed < 0


class Conversion(NamedTuple):
    kind: str
    argument: Value
    #: The bytes that it reads or writes through the argument, if it does and they are known.
    span: Span | None


def _word(call: Instruction, number: int) -> Value:
    return const_int(IntType(call.block.function.module.layout.pointer_bits()), number)


def exactly(call: Instruction, pointer: Value, size: Value | int) -> Span:
    size = _word(call, size) if isinstance(size, int) else size
    return Span(pointer, _word(call, 1), size, size)


def _string(call: Instruction, pointer: Value, most: Value | int = -1) -> Span:
    return Span(pointer, _word(call, 1), _word(call, most) if isinstance(most, int) else most, _word(call, -1))


def _stated(call: Instruction, index: int, factors: tuple[int, ...]) -> Span:
    *unit, most = (call.arguments[factor] for factor in factors)
    return Span(call.arguments[index], unit[0] if unit else _word(call, 1), most, most)


def span_read(row: LibraryFunction, call: Instruction, index: int, parameter: PointerParameter) -> Span | None:
    """Bytes that must be there, and that hold all or the start of what the function reads."""
    pointer = call.arguments[index]
    if parameter.size is Extent.STRING or (parameter.is_written and _WRITES_STRING.fullmatch(row.name)):
        return _string(call, pointer, _PREFIX_BYTES if _STOPS_EARLY.fullmatch(row.name) else -1)
    if isinstance(parameter.size, Extent) or row.callback:
        return None
    span = _stated(call, index, parameter.size)
    if _READS_PREFIX.fullmatch(row.name):
        return _string(call, pointer, span.most)
    return span if parameter.dereferenced is not Dereferenced.FIRST_BYTE or row.name == "fwrite" else None


def span_written(row: LibraryFunction, call: Instruction, index: int, parameter: PointerParameter) -> Span | None:
    """Bytes that must be there, and that hold all that the function has written when it returns."""
    pointer = call.arguments[index]
    if row.callback:
        return None
    if parameter.receives and not parameter.struct_size:
        return exactly(call, pointer, call.block.function.module.layout.size(pointer.type))
    if _WRITES_STRING.fullmatch(row.name):
        return _string(call, pointer)
    if row.name in _WRITE_LIMITS:
        limit = call.arguments[_WRITE_LIMITS[row.name]]
        is_there = isinstance(limit, ConstInt) and limit.value <= _room_at(call, pointer)
        return exactly(call, pointer, limit) if is_there else None
    stated = None if isinstance(parameter.size, Extent) else _stated(call, index, parameter.size)
    if _COUNTS_WRITTEN.fullmatch(row.name):
        largest = stated or _string(call, pointer)
        return Span(pointer, largest.unit, largest.most, call)
    return None if parameter.dereferenced is Dereferenced.FIRST_BYTE else stated


def _room_at(call: Instruction, pointer: Value) -> int:
    """The bytes from a pointer to the end of its variable. Zero unless it is at a fixed place in one."""
    module, (base, offset) = call.block.function.module, split_address(pointer)
    if isinstance(base, Instruction) and base.opcode == "alloca" and base.element_type and not base.operands:
        return module.layout.size(base.element_type) - offset
    variable = module.variables.get(base.name) if isinstance(base, Symbol) else None
    return module.layout.size(variable.definition.value_type) - offset if variable else 0


def is_harmless_format(text: bytes) -> bool:
    return not (STORES_COUNT.search(text) or FAILS_AFTER_ZERO.search(text))


def conversions(row: LibraryFunction, call: Instruction) -> list[Conversion] | None:
    """None unless the format is a constant of the standard's, and the call has just its arguments."""
    assert row.format
    text = constant_string(call.block.function.module, call.arguments[row.format.argument])
    if text is None or not row.is_variadic:
        return None
    arguments = iter(call.arguments[len(row.parameters) :])
    found = []
    for match in (_SCANNED if row.format.is_scanf else _PRINTED).finditer(text.partition(b"\0")[0]):
        if match["kind"] == b"%" or (row.format.is_scanf and match["skip"]):
            continue
        if match["kind"][0] not in _KINDS:
            return None
        try:
            found.append((_scanned if row.format.is_scanf else _printed)(call, match, arguments))
        except StopIteration:
            return None
    return found


def constant_string(module: Module, pointer: Hashable) -> bytes | None:
    """All its bytes, since a pointer may go past a zero among them."""
    variable = module.variables.get(pointer.name) if isinstance(pointer, Symbol) else None
    if variable is None or variable.definition.kind != "constant" or variable.is_interposable:
        return None
    value = variable.definition.initializer
    return value.data if isinstance(value, Bytes) else None


def _printed(call: Instruction, match: re.Match[bytes], arguments: Iterator[Value]) -> Conversion:
    if match["width"] == b"*":
        next(arguments)
    precision = match["precision"]
    most = next(arguments) if precision == b"*" else -1 if precision is None else int(precision or 0)
    kind, argument = match["kind"].decode(), next(arguments)
    return Conversion(kind, argument, _string(call, argument, most) if kind == "s" and not match["length"] else None)


def _scanned(call: Instruction, match: re.Match[bytes], arguments: Iterator[Value]) -> Conversion:
    kind, argument = chr(match["kind"][0]), next(arguments)
    word = call.block.function.module.layout.pointer_bits() // 8
    sizes = {}
    if kind in "diouxXn":
        sizes = {b"hh": 1, b"h": 2, b"": 4, b"l": word, b"z": word, b"t": word, b"ll": 8, b"j": 8}
    elif kind in "aAeEfFgG":
        sizes = {b"": 4, b"l": 8}
    elif kind == "c":
        # The input may end before the field does, and the buffer with it.
        width = int(match["width"] or 1)
        sizes = {b"": width} if width <= max(_room_at(call, argument), 1) else {}
    size = sizes.get(match["length"])
    return Conversion(kind, argument, exactly(call, argument, size) if size else None)


def has_word_sizes(span: Span, word_bits: int) -> bool:
    """Whether each size is a word, or an `int` that sign extension makes one."""
    return all(isinstance(size.type, IntType) and size.type.bits in (32, word_bits) for size in span.sizes)
