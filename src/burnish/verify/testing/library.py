"""The functions of the C library that a trial runs."""

from collections.abc import Sequence
from importlib import import_module

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.semantics.interpreter.data import Datum, Indeterminate
from burnish.semantics.interpreter.libc.calls import Arguments, Call, Library

#: The C standard fixes all that they do.
EXACT_LIBRARY = frozenset(
    ["malloc", "calloc", "realloc", "free", "memcpy", "memmove", "memset", "memcmp", "bcmp", "memchr"]
    + ["strlen", "strnlen", "strcmp", "strncmp", "strcpy", "strncpy", "strcat", "strchr", "strrchr", "strstr"]
    + ["ffs", "ffsl", "ffsll"]
)
COMPARISONS = ("memcmp", "bcmp", "strcmp", "strncmp", "strcasecmp", "strncasecmp")
CHARACTER_FUNCTIONS = frozenset(
    ["isalnum", "isalpha", "isblank", "iscntrl", "isdigit", "isgraph", "islower", "isprint", "ispunct", "isspace"]
    + ["isupper", "isxdigit", "tolower", "toupper"]
)
#: Each with the index of its stream among the arguments.
OUTPUT_FUNCTIONS = {"printf": None, "puts": None, "putchar": None, "fprintf": 0, "fflush": 0, "fputs": 1, "fputc": 1}
#: These run only for C, as they do in the GNU C library's "C" locale. In IR a compiler may give any other legal result.
LIBRARY_OF_C = CHARACTER_FUNCTIONS.union(
    ["strcasecmp", "strncasecmp", "strncat", "stpcpy", "strdup", "strndup", "strspn", "strcspn", "strpbrk", "memrchr"],
    ["sprintf", "snprintf", "atoi", "atol", "strtol", "strtoul", "strtoll", "strtoull", "strtod", "abs", "labs"],
    OUTPUT_FUNCTIONS,
)


def load_models() -> None:
    """Few trials need them."""
    import_module("burnish.semantics.interpreter.libc.registry")


def printed(library: Library, name: str, at: Instruction, data: Sequence[Datum]) -> tuple[bytes, int]:
    """What an output function writes, and what it then returns."""
    from burnish.semantics.interpreter.libc.printf import print_with

    call, stream = Call(library, name, at), OUTPUT_FUNCTIONS[name]
    if Indeterminate in map(type, data) or (stream is not None and call.is_null(data[stream])):
        raise Unsupported("output of what is not set, or to no stream")
    passed = [
        (each.type, datum)
        for index, (each, datum) in enumerate(zip(at.arguments, data, strict=True))
        if index != stream
    ]
    if name == "fflush":
        return b"", 0
    if name in ("putchar", "fputc"):
        return bytes([data[0] & 0xFF]), data[0] & 0xFF
    if name in ("puts", "fputs"):
        text = call.string(data[0])
        return (text + b"\n", len(text) + 1) if name == "puts" else (text, 1)
    written: list[bytes] = []
    try:
        print_with(call, passed[0][1], Arguments(call, passed[1:]), written.append)
    except OSError:
        raise Unsupported("a conversion that fails") from None
    return written[0], len(written[0])


def require_in_range(library: Library, at: Instruction, text: Datum) -> None:
    """Before `strtol` or its kin, whose models set no `errno` here. A text of four characters is in every range."""
    if len(Call(library, at.callee or "", at).string(text, 5)) > 4:
        raise Unsupported("a number that may be out of range")
