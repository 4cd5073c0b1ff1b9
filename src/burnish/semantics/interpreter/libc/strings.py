"""<string.h> and <strings.h>, in the C locale."""

from collections.abc import Callable, Iterator

from burnish.ir.types import I8, PTR
from burnish.semantics.interpreter.data import NULL, Indeterminate, Pointer
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc.calls import Call, Library, model, moved
from burnish.semantics.interpreter.libc.heap import allocate_for_program

#: A search that has its answer checks at least so many bytes of a string, but not all of a long one. To do that would
#: make a scan with `strtok` or `strchr` over a large text quadratic.
_CHECKED_BYTES = 1024
_COMPARED_AT_ONCE = 256


def _prefixes(call: Call, text: Pointer) -> Iterator[bytes]:
    """Ever longer. The last is the whole string with its terminator."""
    limit = _CHECKED_BYTES
    while len(prefix := call.string(text, limit)) == limit:
        yield prefix
        limit *= 4
    yield prefix + b"\0"


def _search(call: Call, text: Pointer, find: Callable[[bytes], int]) -> int:
    """`find` gives an index into a prefix, or -1."""
    for prefix in _prefixes(call, text):
        if (index := find(prefix)) >= 0:
            break
    return index


def _found(pointer: Pointer, index: int) -> Pointer:
    return moved(pointer, index) if index >= 0 else NULL


def _common_length(a: bytes, b: bytes) -> int:
    size = min(len(a), len(b))
    return size - ((int.from_bytes(a[:size]) ^ int.from_bytes(b[:size])).bit_length() + 7) // 8


def _order(a: bytes, b: bytes) -> int:
    """Neither is a proper prefix of the other."""
    if a == b:
        return 0
    at = _common_length(a, b)
    return a[at] - b[at]


@model("memcpy")
def memcpy(call: Call, target: Pointer, source: Pointer, size: int) -> Pointer:
    call.memory.copy(target, source, size, may_overlap=False)
    return target


@model("mempcpy")
def mempcpy(call: Call, target: Pointer, source: Pointer, size: int) -> Pointer:
    return moved(memcpy(call, target, source, size), size)


@model("memmove")
def memmove(call: Call, target: Pointer, source: Pointer, size: int) -> Pointer:
    call.memory.copy(target, source, size)
    return target


@model("memset")
def memset(call: Call, target: Pointer, byte: int, size: int) -> Pointer:
    call.memory.fill(target, byte & 0xFF, size)
    return target


@model("bzero", "explicit_bzero")
def bzero(call: Call, target: Pointer, size: int) -> None:
    call.memory.fill(target, 0, size)


@model("memcmp", "bcmp")
def memcmp(call: Call, a: Pointer, b: Pointer, size: int) -> int:
    """Both ranges must exist, but what follows the first difference need not be initialised."""
    if not size:
        return 0
    for pointer in (a, b):
        call.memory.locate(pointer, size)
    try:
        return _order(call.read(a, size), call.read(b, size))
    except Undefined:
        is_c = call.memory.tolerated is not None
        differences = (_byte_difference(call, moved(a, at), moved(b, at), is_c and at > 0) for at in range(size))
        return next(filter(None, differences), 0)


def _byte_difference(call: Call, a: Pointer, b: Pointer, may_be_padding: bool) -> int:
    """In C a structure equals its copy, so bits that are uninitialised on both sides count as equal."""
    x, y = (call.machine.typed.load(I8, each) for each in (a, b))
    are_uninitialised = all(type(each) is Indeterminate and not each.is_poison for each in (x, y))
    if may_be_padding and are_uninitialised and (x.unknown, x.value) == (y.unknown, y.value):
        return 0
    return _order(call.read(a, 1), call.read(b, 1))


@model("memchr")
def memchr(call: Call, pointer: Pointer, byte: int, size: int) -> Pointer:
    before = len(call.string(pointer, size, end=byte & 0xFF))
    return moved(pointer, before) if before < size else NULL


@model("memrchr")
def memrchr(call: Call, pointer: Pointer, byte: int, size: int) -> Pointer:
    return _found(pointer, call.read(pointer, size).rfind(byte & 0xFF))


@model("strlen")
def strlen(call: Call, text: Pointer) -> int:
    return len(call.string(text))


@model("strnlen")
def strnlen(call: Call, text: Pointer, limit: int) -> int:
    return len(call.string(text, limit))


@model("strcmp", "strcoll", "strcasecmp")
def strcmp(call: Call, a: Pointer, b: Pointer) -> int:
    for x, y in zip(_prefixes(call, a), _prefixes(call, b), strict=False):
        if difference := _order(_folded(call, x), _folded(call, y)):
            break
    return difference


def _folded(call: Call, text: bytes) -> bytes:
    """In lower case, for the functions that ignore case."""
    return text.lower() if "case" in call.name else text


@model("strncmp", "strncasecmp")
def strncmp(call: Call, a: Pointer, b: Pointer, limit: int) -> int:
    """Neither array need go on past the first difference, so nothing after that is read."""
    while limit:
        x, y = (_folded(call, call.peek(each, min(limit, _COMPARED_AT_ONCE))) for each in (a, b))
        size = max(min(_common_length(x.partition(b"\0")[0], y) + 1, len(x), len(y)), 1)
        x, y = _folded(call, call.read(a, size)), _folded(call, call.read(b, size))
        if x != y or x.endswith(b"\0"):
            return _order(x, y)
        a, b, limit = moved(a, size), moved(b, size), limit - size
    return 0


@model("stpcpy")
def stpcpy(call: Call, target: Pointer, source: Pointer) -> Pointer:
    length = strlen(call, source)
    memcpy(call, target, source, length + 1)
    return moved(target, length)


@model("strcpy")
def strcpy(call: Call, target: Pointer, source: Pointer) -> Pointer:
    stpcpy(call, target, source)
    return target


@model("stpncpy")
def stpncpy(call: Call, target: Pointer, source: Pointer, size: int) -> Pointer:
    text = call.string(source, size)
    call.memory.fill(target, 0, size)
    call.write(target, text)
    return moved(target, len(text))


@model("strncpy")
def strncpy(call: Call, target: Pointer, source: Pointer, size: int) -> Pointer:
    stpncpy(call, target, source, size)
    return target


@model("strlcpy", "strxfrm")
def strlcpy(call: Call, target: Pointer, source: Pointer, size: int) -> int:
    text = call.string(source)
    if size:
        call.write(target, text[: size - 1] + b"\0")
    return len(text)


@model("strcat")
def strcat(call: Call, target: Pointer, source: Pointer) -> Pointer:
    stpcpy(call, moved(target, strlen(call, target)), source)
    return target


@model("strncat")
def strncat(call: Call, target: Pointer, source: Pointer, limit: int) -> Pointer:
    call.write(moved(target, strlen(call, target)), call.string(source, limit) + b"\0")
    return target


def duplicate(call: Call, text: bytes) -> Pointer:
    pointer = allocate_for_program(call, "malloc", len(text) + 1)
    if pointer is not NULL:
        call.write(pointer, text + b"\0")
    return pointer


@model("strdup")
def strdup(call: Call, text: Pointer) -> Pointer:
    return duplicate(call, call.string(text))


@model("strndup")
def strndup(call: Call, text: Pointer, limit: int) -> Pointer:
    return duplicate(call, call.string(text, limit))


@model("strchr", "index")
def strchr(call: Call, text: Pointer, byte: int) -> Pointer:
    return _found(text, _search(call, text, lambda prefix: prefix.find(byte & 0xFF)))


@model("strchrnul")
def strchrnul(call: Call, text: Pointer, byte: int) -> Pointer:
    return moved(text, _search(call, text, lambda prefix: _first_of(prefix, bytes([byte & 0xFF]))))


@model("strrchr", "rindex")
def strrchr(call: Call, text: Pointer, byte: int) -> Pointer:
    return _found(text, (call.string(text) + b"\0").rfind(byte & 0xFF))


@model("strstr", "strcasestr")
def strstr(call: Call, text: Pointer, part: Pointer) -> Pointer:
    wanted = _folded(call, call.string(part))
    return _found(text, _search(call, text, lambda prefix: _folded(call, prefix).find(wanted)))


@model("memmem")
def memmem(call: Call, data: Pointer, size: int, part: Pointer, part_size: int) -> Pointer:
    return _found(data, call.read(data, size).find(call.read(part, part_size)))


@model("strspn")
def strspn(call: Call, text: Pointer, accepted: Pointer) -> int:
    def first_other(prefix: bytes) -> int:
        rest = prefix.lstrip(call.string(accepted))
        return len(prefix) - len(rest) if rest else -1

    return _search(call, text, first_other)


@model("strcspn")
def strcspn(call: Call, text: Pointer, rejected: Pointer) -> int:
    return _search(call, text, lambda prefix: _first_of(prefix, call.string(rejected)))


def _first_of(text: bytes, wanted: bytes) -> int:
    """Or the terminator."""
    return min((at for at in map(text.find, wanted + b"\0") if at >= 0), default=-1)


@model("strpbrk")
def strpbrk(call: Call, text: Pointer, wanted: Pointer) -> Pointer:
    found = moved(text, strcspn(call, text, wanted))
    return found if call.read(found, 1) != b"\0" else NULL


class _Tokens:
    def __init__(self, library: Library) -> None:
        self.rest = NULL


def _split(call: Call, text: Pointer, separators: Pointer) -> tuple[Pointer, Pointer]:
    """The next token or null, and where to go on."""
    token = moved(text, strspn(call, text, separators))
    end = moved(token, strcspn(call, token, separators))
    if call.read(end, 1) == b"\0":
        return (NULL if end == token else token), end
    call.write(end, b"\0")
    return token, moved(end, 1)


@model("strtok")
def strtok(call: Call, text: Pointer, separators: Pointer) -> Pointer:
    state = call.state(_Tokens)
    token, state.rest = _split(call, state.rest if call.is_null(text) else text, separators)
    return token


@model("strsep")
def strsep(call: Call, saved: Pointer, separators: Pointer) -> Pointer:
    token: Pointer = call.load(PTR, saved)
    if not call.is_null(token):
        end = strpbrk(call, token, separators)
        if end is not NULL:
            call.write(end, b"\0")
        call.store_pointer(saved, NULL if end is NULL else moved(end, 1))
    return token


@model("strtok_r")
def strtok_r(call: Call, text: Pointer, separators: Pointer, saved: Pointer) -> Pointer:
    token, rest = _split(call, call.load(PTR, saved) if call.is_null(text) else text, separators)
    call.store_pointer(saved, rest)
    return token
