"""<string.h> and <strings.h>, in the C locale."""

from burnish.ir.types import PTR
from burnish.semantics.interpreter.data import NULL, Pointer
from burnish.semantics.interpreter.stops import Undefined
from burnish.semantics.libc.calls import Call, Library, model, moved
from burnish.semantics.libc.heap import malloc


def _found(pointer: Pointer, index: int) -> Pointer:
    return moved(pointer, index) if index >= 0 else NULL


def _order(a: bytes, b: bytes) -> int:
    return next((x - y for x, y in zip(a + b"\0", b + b"\0", strict=False) if x != y), 0) if a != b else 0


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
        differences = (_order(call.read(moved(a, at), 1), call.read(moved(b, at), 1)) for at in range(size))
        return next(filter(None, differences), 0)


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


@model("strcmp", "strcoll")
def strcmp(call: Call, a: Pointer, b: Pointer) -> int:
    return _order(call.string(a), call.string(b))


@model("strncmp")
def strncmp(call: Call, a: Pointer, b: Pointer, limit: int) -> int:
    return _compare_prefixes(call, a, b, limit, fold=False)


@model("strcasecmp")
def strcasecmp(call: Call, a: Pointer, b: Pointer) -> int:
    return _order(call.string(a).lower(), call.string(b).lower())


@model("strncasecmp")
def strncasecmp(call: Call, a: Pointer, b: Pointer, limit: int) -> int:
    return _compare_prefixes(call, a, b, limit, fold=True)


def _compare_prefixes(call: Call, a: Pointer, b: Pointer, limit: int, fold: bool) -> int:
    """Byte by byte, since neither array need go on past the first difference."""
    for at in range(limit):
        x, y = call.read(moved(a, at), 1), call.read(moved(b, at), 1)
        difference = _order(x.lower(), y.lower()) if fold else _order(x, y)
        if difference or x == b"\0":
            return difference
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


@model("strncpy")
def strncpy(call: Call, target: Pointer, source: Pointer, size: int) -> Pointer:
    text = call.string(source, size)
    call.memory.fill(target, 0, size)
    call.write(target, text)
    return target


@model("strcat")
def strcat(call: Call, target: Pointer, source: Pointer) -> Pointer:
    stpcpy(call, moved(target, strlen(call, target)), source)
    return target


@model("strncat")
def strncat(call: Call, target: Pointer, source: Pointer, limit: int) -> Pointer:
    call.write(moved(target, strlen(call, target)), call.string(source, limit) + b"\0")
    return target


def duplicate(call: Call, text: bytes) -> Pointer:
    pointer = malloc(call, len(text) + 1)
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
    return _found(text, (call.string(text) + b"\0").find(byte & 0xFF))


@model("strrchr", "rindex")
def strrchr(call: Call, text: Pointer, byte: int) -> Pointer:
    return _found(text, (call.string(text) + b"\0").rfind(byte & 0xFF))


@model("strstr")
def strstr(call: Call, text: Pointer, part: Pointer) -> Pointer:
    return _found(text, call.string(text).find(call.string(part)))


@model("strspn")
def strspn(call: Call, text: Pointer, accepted: Pointer) -> int:
    whole = call.string(text)
    return len(whole) - len(whole.lstrip(call.string(accepted)))


@model("strcspn")
def strcspn(call: Call, text: Pointer, rejected: Pointer) -> int:
    whole = call.string(text)
    return min((at for at in map(whole.find, call.string(rejected)) if at >= 0), default=len(whole))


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


@model("strtok_r")
def strtok_r(call: Call, text: Pointer, separators: Pointer, saved: Pointer) -> Pointer:
    token, rest = _split(call, call.load(PTR, saved) if call.is_null(text) else text, separators)
    call.store_pointer(saved, rest)
    return token
