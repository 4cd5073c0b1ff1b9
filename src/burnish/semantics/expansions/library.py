"""Expands the calls of the C library that LLVM's SimplifyLibCalls folds, into what the C standard says that they do.

    strcpy(d, "ab")      memcpy(d, "ab", 3)
    printf("ab\\n")       llvm.<output>("ab\\n")        as is puts("ab")

Most rules are exact, and serve both sides. The others give one of the behaviours that the standard allows, or drop
undefined behaviour. They serve only a source in IR, since in C such a choice belongs to the library.
"""

import re
import string
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from burnish.ir.attributes import Attributes
from burnish.ir.builder import Builder, mangled
from burnish.ir.edit import split_block
from burnish.ir.model import FAST_MATH, Function, Instruction
from burnish.ir.types import I1, I8, PTR, VOID, ArrayType, IntType
from burnish.ir.values import FALSE, NULL, Bytes, ConstExpr, ConstInt, Symbol, Value, Zero, const_int
from burnish.semantics.effects import effects_of
from burnish.semantics.expansions.builder import NOUNDEF, Expansion
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, result_value_attributes, value_attributes_of

#: In bytes.
_LONGEST_CONSTANT, _LONGEST_STORE, _LONGEST_COMPARED = 4096, 256, 32
#: How many different bytes a search may tell apart.
_MOST_CANDIDATES = 64
_READABLE = Attributes.parse("dereferenceable(1)")
_PURE = "memory(none) speculatable nounwind willreturn nofree nosync nocallback"

#: It gives the call's result, or the call itself if nothing uses that; or None, before it has built anything.
_Rule = Callable[["_Call"], Value | None]
_RULES: dict[str, _Rule] = {}
#: Known text, one character, or a string.
_Piece = bytes | Value


class Reading(NamedTuple):
    """How a call is to be read."""

    is_source: bool
    #: Whether one of the behaviours that the standard allows will do.
    may_choose: bool
    #: The declaration by which an expansion may call `strlen`, if there is one.
    strlen: Function | None


def has_expansion(name: str) -> bool:
    return name in _RULES


def expand_library_call(call: Instruction, reading: Reading) -> None:
    """If its arguments allow."""
    expansion = _Call(call, reading)
    if (result := _RULES[expansion.name](expansion)) is None:
        expansion.abandon()
    else:
        expansion.finish(result)


def constant_bytes(function: Function, pointer: Value) -> bytes | None:
    """From a pointer into a constant array of bytes, to the array's end."""
    module, offset = function.module, 0
    while isinstance(pointer, Instruction | ConstExpr) and pointer.opcode == "getelementptr" and pointer.element_type:
        indices = [index for index in pointer.operands[1:] if isinstance(index, ConstInt)]
        if len(indices) < len(pointer.operands) - 1:
            return None
        steps = zip(module.layout.steps(pointer.element_type, indices), indices, strict=True)
        offset += sum(step.scale * index.signed if step.scale else step.offset for step, index in steps)
        pointer = pointer.operands[0]
    variable = module.variables.get(pointer.name) if isinstance(pointer, Symbol) else None
    contents = variable and variable.known_contents
    if not isinstance(contents, Bytes | Zero) or not isinstance(type := contents.type, ArrayType):
        return None
    if type.element is not I8 or not 0 <= offset <= type.count <= _LONGEST_CONSTANT:
        return None
    return (contents.data if isinstance(contents, Bytes) else bytes(type.count))[offset:]


class _Call(Expansion):
    def __init__(self, call: Instruction, reading: Reading) -> None:
        super().__init__(call)
        self.name, self.type = call.callee or "", call.type
        self._is_source, self.may_choose, self.strlen = reading
        self.size_type = IntType(self.function.module.layout.pointer_bits())

    def _rely_on(self, index: int) -> None:
        """Flags or attributes may make even a constant poison, which the target must rule out."""
        if not self._is_source:
            self.constrained(self.arguments[index], NOUNDEF)

    def data(self, index: int) -> bytes | None:
        if (found := constant_bytes(self.function, self.original.arguments[index])) is not None:
            self._rely_on(index)
        return found

    def text(self, index: int) -> bytes | None:
        """A constant string, without its terminator."""
        text, terminator, _ = (self.data(index) or b"").partition(b"\0")
        return text if terminator else None

    def number(self, index: int) -> int | None:
        if not isinstance(constant := self.original.arguments[index], ConstInt):
            return None
        self._rely_on(index)
        return constant.value

    def result(self, number: int) -> Value:
        return const_int(self.type, number)

    def size(self, number: int) -> Value:
        return const_int(self.size_type, number)

    def moved(self, pointer: Value, distance: Value | int) -> Value:
        return self.address(I8, pointer, self.size(distance) if isinstance(distance, int) else distance)

    def transfer(self, name: str, target: Value, origin: Value, size: Value | int) -> None:
        self.undeclared(f"llvm.{name}", VOID, target, origin, self.size(size) if isinstance(size, int) else size, FALSE)

    def character(self, index: int) -> Value:
        return self.cast("trunc", self.arguments[index], I8)

    def first_byte(self, index: int) -> Value:
        return self.cast("zext", self.load(I8, self.arguments[index], 1), self.type)

    def length(self, string: Value) -> Instruction:
        """It also stands for the standard's demand that this be a string."""
        assert self.strlen is not None
        return self.call(self.strlen, string)

    @property
    def users(self) -> list[Instruction] | None:
        """Of the result. None if an attribute looks at it too."""
        is_free = result_value_attributes(self.original) in (NO_VALUE_ATTRIBUTES, value_attributes_of(NOUNDEF))
        return self.function.users().get(self.original, []) if is_free else None

    def has_room(self, needed: int | None) -> bool:
        """Whether a function of `_FORTIFY_SOURCE` is sure not to abort. Any other has no test to fail."""
        if not self.name.endswith("_chk"):
            return True
        room = self.number(len(self.arguments) - 1)
        return room is not None and room >= ((1 << self.size_type.bits) - 1 if needed is None else needed)


def _rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


@_rule("bcopy bzero")
def _old_transfer(call: _Call) -> Value | None:
    if call.name == "bcopy":
        call.transfer("memmove", call.arguments[1], call.arguments[0], call.arguments[2])
    else:
        call.transfer("memset", call.arguments[0], const_int(I8, 0), call.arguments[1])
    return call.original


@_rule("mempcpy __mempcpy_chk __memcpy_chk __memmove_chk __memset_chk")
def _transfer(call: _Call) -> Value | None:
    if not call.has_room(call.number(2)):
        return None
    name, (target, origin, size) = call.name.strip("_").removesuffix("_chk"), call.arguments[:3]
    call.transfer(name.replace("mempcpy", "memcpy"), target, call.character(1) if name == "memset" else origin, size)
    return call.moved(target, size) if name == "mempcpy" else target


@_rule("strcpy stpcpy __strcpy_chk __stpcpy_chk")
def _copy_string(call: _Call) -> Value | None:
    if (text := call.text(1)) is None:
        return _copy_by_length(call) if call.name in ("strcpy", "stpcpy") else None
    if not call.has_room(len(text) + 1):
        return None
    call.transfer("memcpy", call.arguments[0], call.arguments[1], len(text) + 1)
    return call.moved(call.arguments[0], len(text)) if "stp" in call.name else call.arguments[0]


def _copy_by_length(call: _Call) -> Value | None:
    if call.strlen is None:
        return None
    target, origin = call.arguments
    start = call.moved(target, call.length(target)) if call.name == "strcat" else target
    length = call.length(origin)
    # Unlike `memcpy`, these may not copy a string onto itself.
    call.undeclared("llvm.assume", VOID, call.icmp("ne", start, origin))
    call.transfer("memcpy", start, origin, call.binary("add", length, 1))
    return call.moved(target, length) if call.name == "stpcpy" else target


@_rule("strncpy stpncpy __strncpy_chk")
def _copy_padded(call: _Call) -> Value | None:
    text, size, target = call.text(1), call.number(2), call.arguments[0]
    if size == 0 and call.may_choose:
        return target
    if text is None or not size or not call.has_room(size):
        return None
    copied = min(len(text), size)
    call.transfer("memcpy", target, call.arguments[1], copied)
    call.transfer("memset", call.moved(target, copied), const_int(I8, 0), size - copied)
    return call.moved(target, copied) if "stp" in call.name else target


@_rule("strcat strncat")
def _append(call: _Call) -> Value | None:
    is_empty = call.text(1) == b"" or (call.name == "strncat" and call.number(2) == 0)
    if is_empty and call.may_choose:
        return call.arguments[0]
    return _copy_by_length(call) if call.name == "strcat" else None


@_rule("strnlen")
def _bounded_length(call: _Call) -> Value | None:
    text, limit = call.text(0), call.number(1)
    if text is not None:
        return call.undeclared("llvm.umin", call.type, call.arguments[1], call.result(len(text)), attributes=_PURE)
    if limit not in (0, 1) or not call.may_choose:
        return None
    return call.cast("zext", call.icmp("ne", call.first_byte(0), 0), call.type) if limit else call.result(0)


def _place_of(call: _Call, data: bytes, find: Callable[[bytes, int], int]) -> Value:
    """Where argument 1 is found among the bytes, or -1."""
    wanted, place = call.character(1), call.size(-1)
    if len(set(data)) > 1:
        # The library reads an undef argument once. A poison one still gives poison.
        wanted = call.binary("or", call.freeze(wanted), call.binary("and", wanted, 0))
    for byte in dict.fromkeys(data):
        place = call.select(call.icmp("eq", wanted, byte), call.size(find(data, byte)), place)
    return place


@_rule("strchr strrchr memchr memrchr")
def _find_byte(call: _Call) -> Value | None:
    is_string, limit = call.name.startswith("str"), None if call.name.startswith("str") else call.number(2)
    data = (text + b"\0" if (text := call.text(0)) is not None else None) if is_string else call.data(0)
    if limit == 0 and call.may_choose:
        return NULL
    if limit == 1 and data is None:
        is_found = call.icmp("eq", call.load(I8, call.arguments[0], 1), call.character(1))
        return call.select(is_found, call.arguments[0], NULL)
    if not data or limit == 0 or len(set(data[:limit])) > _MOST_CANDIDATES:
        return None
    is_whole = is_string or (limit is not None and limit <= len(data))
    if call.name == "memrchr" and not is_whole:
        return None
    find = bytes.rfind if call.name in ("strrchr", "memrchr") else bytes.find
    place = _place_of(call, data[:limit], find)
    is_found = call.icmp("ne", place, -1)
    # Where `place` may vary with undef, a second reading of it could be -1.
    offset = place if len(set(data[:limit])) > 1 else find(data[:limit], data[0])
    if not is_whole:
        size = call.constrained(call.arguments[2], NOUNDEF)
        is_within = call.icmp("ule", size, len(data))
        call.undeclared("llvm.assume", VOID, call.select(is_within, const_int(I1, 1), is_found))
        is_found = call.icmp("ult", place, size)
    return call.select(is_found, call.moved(call.arguments[0], offset), NULL)


@_rule("strcmp strncmp")
def _compare_strings(call: _Call) -> Value | None:
    """Only the sign is specified. The magnitude is the one that LLVM folds to."""
    left, right, limit = call.text(0), call.text(1), call.number(2) if call.name == "strncmp" else None
    if call.name == "strncmp" and limit is None:
        return None
    if (left is None) != (right is None) and limit != 0 and (sign := _sign_against_constant(call, left, right, limit)):
        return sign
    if not call.may_choose:
        return None
    if limit == 0 or call.original.arguments[0] is call.original.arguments[1]:
        return call.result(0)
    if limit == 1 or (b"" in (left, right) and None in (left, right)):
        return call.binary("sub", call.first_byte(0), call.first_byte(1))
    if left is None or right is None:
        return None
    return call.result((left[:limit] > right[:limit]) - (left[:limit] < right[:limit]))


def _sign_against_constant(call: _Call, left: bytes | None, right: bytes | None, limit: int | None) -> Value | None:
    """Byte by byte, where the result is only compared with zero."""
    text, string = (left or right or b"") + b"\0", call.arguments[0 if left is None else 1]
    users, zero = call.users, call.result(0)
    is_sign = users is not None and all(user.opcode == "icmp" and zero in user.operands for user in users)
    if not is_sign or len(text) > _LONGEST_COMPARED or (limit is None and call.strlen is None):
        return None
    if limit is None:
        call.length(string)
    block = call.original.block
    after = split_block(call.original)
    result = Builder(after).phi(call.type)
    block.instructions.pop()
    for offset, byte in enumerate(text[:limit]):
        builder, expected = Builder(block), call.result(byte)
        found = builder.cast("zext", builder.load(I8, builder.address(I8, string, offset), 1), call.type)
        result.add_incoming(builder.binary("sub", *((found, expected) if left is None else (expected, found))), block)
        block = call.function.add_block("compare", after=block)
        builder.branch(builder.icmp("eq", found, expected), block, after)
    result.add_incoming(zero, block)
    Builder(block).jump(after)
    return result


@_rule("strspn strcspn strpbrk strstr")
def _scan_string(call: _Call) -> Value | None:
    text, sought = call.text(0), call.text(1)
    if text is None and sought == b"" and call.may_choose:
        return {"strspn": call.size(0), "strpbrk": NULL, "strstr": call.arguments[0]}.get(call.name)
    if text is None or sought is None:
        return None
    stops = (place for place, byte in enumerate(text) if (byte in sought) != (call.name == "strspn"))
    place = text.find(sought) if call.name == "strstr" else next(stops, -1)
    if call.type is not PTR:
        return call.result(len(text) if place < 0 else place)
    return NULL if place < 0 else call.moved(call.arguments[0], place)


def _integer_in(text: bytes, base: int) -> int | None:
    """The number that the whole text spells. Another locale may read more of any other text."""
    found = re.fullmatch(r"[ \t-\r]*([+-]?)(0x)?([0-9a-z]+)", text.lower().decode("latin-1"))
    if found is None or base == 1 or base > 36 or (found[2] and base not in (0, 16)):
        return None
    base = 16 if found[2] else base or (8 if found[3][0] == "0" else 10)
    is_number = set(found[3]) <= set((string.digits + string.ascii_lowercase)[:base])
    return int(found[1] + found[3], base) if is_number else None


@_rule("atoi atol atoll strtol strtoll strtoul strtoull")
def _parse_integer(call: _Call) -> Value | None:
    """A conversion that succeeds need not touch `errno`."""
    text, base = call.text(0), 10 if call.name.startswith("ato") else call.number(2)
    if not call.may_choose or text is None or base is None or (number := _integer_in(text, base)) is None:
        return None
    assert isinstance(call.type, IntType)
    half = 1 << call.type.bits - 1
    if not (abs(number) < 2 * half if "ul" in call.name else -half <= number < half):
        return None
    if call.name.startswith("str") and call.original.arguments[1] is not NULL:
        end, place = call.moved(call.arguments[0], len(text)), call.arguments[1]
        call.only_if(call.icmp("ne", place, NULL), lambda builder: builder.store(end, place), end)
    return call.result(number)


@_rule("isdigit isascii toascii")
def _classify(call: _Call) -> Value | None:
    """A test that holds may give any number but zero."""
    [code] = call.arguments
    if call.name == "toascii":
        return call.binary("and", code, 0x7F)
    if not call.may_choose:
        return None
    first, count = (ord("0"), 10) if call.name == "isdigit" else (0, 128)
    return call.cast("zext", call.icmp("ult", call.binary("sub", code, first), count), call.type)


_MATHEMATICS = """fabs copysign floor ceil trunc round roundeven rint nearbyint sqrt fma fmod ldexp sin cos tan asin
    acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow"""


@_rule(" ".join(name + suffix for name in _MATHEMATICS.split() for suffix in ("", "f", "l")))
def _mathematics(call: _Call) -> Value | None:
    """One that leaves `errno` alone is LLVM's intrinsic."""
    if effects_of(call.original).writes_memory:
        return None
    name, flags = call.name if call.name in _MATHEMATICS.split() else call.name[:-1], call.original.flags & FAST_MATH
    if name == "fmod":
        return call.binary("frem", call.arguments[0], call.arguments[1], flags)
    overloads = ".".join(dict.fromkeys(mangled(each.type) for each in call.arguments))
    result = call.undeclared(f"llvm.{name}.{overloads}", call.type, *call.arguments, attributes=_PURE)
    result.flags = flags
    return result


def _piece(call: _Call, index: int) -> _Piece:
    """A string or a character. Any but a constant is still the argument itself."""
    argument = call.arguments[index]
    known = call.text(index) if argument.type is PTR else call.number(index)
    return argument if known is None else bytes([known & 0xFF]) if isinstance(known, int) else known


def _formatted(call: _Call, index: int) -> list[_Piece] | None:
    """What a constant format prints, if its only conversions are `%%`, `%c` and `%s`."""
    if (format := call.text(index)) is None:
        return None
    pieces: list[_Piece] = []
    waiting = iter(range(index + 1, len(call.arguments)))
    for part in re.findall(rb"(?s)%.?|[^%]+", format):
        if part == b"%%" or not part.startswith(b"%"):
            pieces.append(b"%" if part == b"%%" else part)
            continue
        place, wanted = next(waiting, None), {b"%s": PTR, b"%c": call.type}.get(part)
        if place is None or call.arguments[place].type is not wanted:
            return None
        pieces.append(_piece(call, place))
    return pieces


@_rule("sprintf snprintf")
def _print_to_memory(call: _Call) -> Value | None:
    """Printing that succeeds need not touch `errno`."""
    is_bounded = call.name == "snprintf"
    pieces, size = _formatted(call, 1 + is_bounded), call.number(1) if is_bounded else _LONGEST_STORE
    if not call.may_choose or pieces is None or size is None:
        return None
    if any(isinstance(piece, Value) and piece.type is PTR for piece in pieces):
        return None
    parts = [each for piece in pieces for each in (piece if isinstance(piece, bytes) else [piece])]
    assert isinstance(call.type, IntType)
    if len(parts) >= _LONGEST_STORE or size >> call.type.bits - 1:
        return None
    for place, part in enumerate([*parts[: size - 1], 0] if size else []):
        byte = const_int(I8, part) if isinstance(part, int) else call.cast("trunc", part, I8)
        call.store(byte, call.moved(call.arguments[0], place), 1)
    return call.result(len(parts))


#: For each function that prints, the place of its stream among the arguments. None is standard output.
_STREAMS = {"printf": None, "puts": None, "putchar": None, "fprintf": 0, "fputs": 1, "fputc": 1, "putc": 1, "fwrite": 3}


def _printed(call: _Call) -> list[_Piece] | None:
    if call.name.endswith("printf"):
        return _formatted(call, int(call.name == "fprintf"))
    if call.name != "fwrite":
        return [_piece(call, 0), *[b"\n"] * (call.name == "puts")]
    data, size, count = call.data(0), call.number(1), call.number(2)
    if size is None or count is None:
        return None
    if data is not None:
        return [data[: size * count]] if size * count <= len(data) else None
    return [call.load(I8, call.arguments[0], 1)] if size * count == 1 else None


def _operands(call: _Call, pieces: list[_Piece]) -> Iterator[Value]:
    """Each run of known text is one number, as a character is."""
    for is_known, run in groupby(pieces, key=lambda piece: isinstance(piece, bytes)):
        parts = list(run)
        if is_known and (text := b"".join(part for part in parts if isinstance(part, bytes))):
            yield ConstInt(IntType(8 * len(text)), int.from_bytes(text))
        for part in (part for part in parts if isinstance(part, Value)):
            if part.type is PTR:
                yield call.constrained(part, _READABLE)
            else:
                yield part if part.type is I8 else call.cast("trunc", part, I8)


@_rule(" ".join(_STREAMS))
def _print(call: _Call) -> Value | None:
    """These differ only in their results. Where that is unused, each is one event that sends text to a stream."""
    if call.name == "fwrite" and call.may_choose and 0 in (call.number(1), call.number(2)):
        return call.result(0)
    if call.users != [] or (pieces := _printed(call)) is None:
        return None
    if all(piece == b"" for piece in pieces):
        return call.original if call.may_choose else None
    place = _STREAMS[call.name]
    stream = [] if place is None else [call.constrained(call.arguments[place], NOUNDEF)]
    name = "llvm.<output to a stream>" if stream else "llvm.<output>"
    call.undeclared(name, VOID, *stream, *_operands(call, pieces), attributes="nofree nounwind")
    return call.original
