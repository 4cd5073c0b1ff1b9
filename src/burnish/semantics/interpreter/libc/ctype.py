"""<ctype.h> and `localeconv` in the C locale, with the tables that the GNU C library's macros index."""

import string
from collections.abc import Iterable

from burnish.semantics.interpreter.data import Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc.calls import Call, Library, Signed, model, moved
from burnish.semantics.interpreter.libc.process import lasting_string

_GRAPHIC = string.digits + string.ascii_letters + string.punctuation
#: In the order of their bits in the table.
_CLASSES = {
    "isupper": string.ascii_uppercase,
    "islower": string.ascii_lowercase,
    "isalpha": string.ascii_letters,
    "isdigit": string.digits,
    "isxdigit": string.hexdigits,
    "isspace": string.whitespace,
    "isprint": _GRAPHIC + " ",
    "isgraph": _GRAPHIC,
    "isblank": " \t",
    "iscntrl": "".join(map(chr, [*range(32), 127])),
    "ispunct": string.punctuation,
    "isalnum": string.digits + string.ascii_letters,
}
#: The tables also serve a negative `char`.
_CODES = range(-128, 256)


def _class_bit(call: Call, name: str, code: int) -> int:
    """The table's entries are big-endian on any machine."""
    bit = 1 << list(_CLASSES).index(name) if code >= 0 and chr(code) in _CLASSES[name] else 0
    return int.from_bytes(bit.to_bytes(2, "big"), call.memory.order)


@model(*_CLASSES)
def is_of_class(call: Call, code: Signed) -> int:
    if code not in _CODES:
        raise Undefined(f"{call.name} is given {code}, which is no character")
    return _class_bit(call, call.name, code)


@model("isascii")
def isascii(call: Call, code: int) -> int:
    return code < 128


def _converted(name: str, code: int) -> int:
    if not 0 <= code < 128:
        return code + 256 if -128 <= code < -1 else code
    return ord(chr(code).upper() if "upper" in name else chr(code).lower())


@model("toupper", "tolower")
def convert_case(call: Call, code: Signed) -> int:
    return _converted(call.name, code)


class _Tables:
    def __init__(self, library: Library) -> None:
        self.by_function: dict[str, Pointer] = {}


def _table(call: Call, size: int, entries: Iterable[int]) -> Pointer:
    """A pointer to a pointer to the entry of character 0."""
    tables, memory = call.state(_Tables).by_function, call.memory
    if call.name not in tables:
        contents = b"".join((entry % 256**size).to_bytes(size, memory.order) for entry in entries)
        table = memory.holding("the C library's table of characters", contents, align=size)
        tables[call.name] = memory.allocate(Storage.GIVEN, call.name, memory.pointer_size, memory.pointer_size), 0
        call.store_pointer(tables[call.name], moved(table, -_CODES.start * size))
    return tables[call.name]


@model("__ctype_b_loc")
def class_table(call: Call) -> Pointer:
    return _table(call, 2, (sum(_class_bit(call, name, code) for name in _CLASSES) for code in _CODES))


@model("__ctype_toupper_loc", "__ctype_tolower_loc")
def case_table(call: Call) -> Pointer:
    return _table(call, 4, (_converted(call.name, code) for code in _CODES))


@model("localeconv")
def localeconv(call: Call) -> Pointer:
    """Ten strings, of which only the decimal point is not empty, and fourteen numbers that are not available."""
    tables, size = call.state(_Tables).by_function, call.memory.pointer_size
    if call.name not in tables:
        tables[call.name] = call.memory.holding("the locale", b"\x7f" * (10 * size + 14), size, is_writable=True)
        for index in range(10):
            call.store_pointer(moved(tables[call.name], index * size), lasting_string(call, b"" if index else b"."))
    return tables[call.name]
