"""The functions of the C library that a trial runs."""

import os
import re
from collections.abc import Sequence
from errno import EBADF, EMFILE, ENOENT, errorcode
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
OUTPUT_FUNCTIONS = {"printf": None, "vprintf": None, "puts": None, "putchar": None, "fprintf": 0, "vfprintf": 0}
OUTPUT_FUNCTIONS |= {"fflush": 0, "fputs": 1, "fputc": 1, "putc": 1, "fwrite": 3}
#: In a trial no descriptor is open or can be had, no path exists, and the environment is empty. Each then writes
#: nothing, and gives this result and `errno`, if any.
FAILING_FUNCTIONS = {
    **dict.fromkeys(["close", "read", "write", "lseek", "fstat", "fsync", "fclose", "fseek", "ftell"], (-1, EBADF)),
    **dict.fromkeys(["lseek64", "fstat64", "fseeko", "ftello", "pread", "pwrite", "ftruncate", "fcntl"], (-1, EBADF)),
    **dict.fromkeys(["dup", "dup2", "fchmod", "bind", "connect", "listen", "send", "recv", "shutdown"], (-1, EBADF)),
    **dict.fromkeys(["getsockopt", "setsockopt"], (-1, EBADF)),
    **dict.fromkeys(["socket", "pipe"], (-1, EMFILE)),
    **dict.fromkeys(["getc", "fgetc", "getchar", "getline", "getdelim"], (-1, EBADF)),
    **dict.fromkeys(["fdopen", "fread", "fgets", "isatty"], (0, EBADF)),
    **dict.fromkeys(["open", "open64", "stat", "lstat", "access", "unlink", "remove", "rename"], (-1, ENOENT)),
    **dict.fromkeys(["mkdir", "rmdir", "chdir", "chmod", "readlink", "stat64", "lstat64"], (-1, ENOENT)),
    **dict.fromkeys(["fopen", "fopen64", "tmpfile", "opendir", "realpath"], (0, ENOENT)),
    "getenv": (0, None),
}
INTEGER_CONVERSIONS = frozenset(["atoi", "atol", "atoll", "strtol", "strtoll", "strtoul", "strtoull"])
#: These run only for C, as they do in the GNU C library's "C" locale. In IR a compiler may give any other legal result.
LIBRARY_OF_C = CHARACTER_FUNCTIONS.union(
    ["strcasecmp", "strncasecmp", "strncat", "stpcpy", "strdup", "strndup", "strspn", "strcspn", "strpbrk", "memrchr"],
    ["mempcpy", "bzero", "strchrnul", "strsep", "sprintf", "snprintf", "vsprintf", "vsnprintf"],
    ["strtod", "atof", "abs", "labs", "llabs", "memmem", "strerror", "strtok_r", "strcasestr", "stpncpy", "isascii"],
    INTEGER_CONVERSIONS,
    OUTPUT_FUNCTIONS,
    FAILING_FUNCTIONS,
)
#: In C they return once, with zero.
SETJMPS = frozenset(["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"])
#: In C they are external code that does not return, in a run that has called none of those.
JUMPS = frozenset(["longjmp", "_longjmp", "siglongjmp"])
#: In any base, a number that may be too large or too small for 32 bits.
_LONG_NUMBER = re.compile(rb"\s*[-+]?(\w{6}|[\w.]{30}|[\w.]*[eEpP][-+]?\d{2})")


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
    if name == "fwrite":
        size = data[1] * data[2]
        return (call.read(data[0], size), data[2]) if size else (b"", 0)
    if name in ("putchar", "fputc", "putc"):
        return bytes([data[0] & 0xFF]), data[0] & 0xFF
    if name in ("puts", "fputs"):
        text = call.string(data[0])
        return (text + b"\n", len(text) + 1) if name == "puts" else (text, 1)
    written: list[bytes] = []
    arguments = Arguments(call, va_list=passed[1][1]) if name.startswith("v") else Arguments(call, passed[1:])
    try:
        print_with(call, passed[0][1], arguments, written.append)
    except OSError:
        raise Unsupported("a conversion that fails") from None
    return written[0], len(written[0])


def message(error: int) -> bytes:
    """What `strerror` gives."""
    if error and error not in errorcode:
        raise Unsupported("the text of an error that does not exist")
    return os.fsencode(os.strerror(error)) + b"\0"


def can_fail(name: str, data: Sequence[Datum]) -> bool:
    """One of the failing functions. With nothing to read, it does not come to the system."""
    if name == "fgets":
        return all(size not in (0, 1) for size in data[1:2])
    return name != "fread" or 0 not in data[1:3]


def require_in_range(library: Library, at: Instruction, data: Sequence[Datum]) -> None:
    """Before `strtol` or its kin, whose models set no `errno` here, and see only bytes that have been read."""
    if _LONG_NUMBER.match(Call(library, at.callee or "", at).string(data[0])):
        raise Unsupported("a number that may be out of range")
    if any(base not in (0, *range(2, 37)) for base in data[2:]):
        raise Unsupported("a base that does not exist")
