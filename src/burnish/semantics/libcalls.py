"""The table of C library functions and its lookup, like LLVM's TargetLibraryInfo.

Each row says what ISO C or POSIX lets a function do, or glibc for its extensions. A function with no row may do
anything. Streams are taken to be the standard's own: `fopencookie` and custom `printf` conversions have no row.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import DOUBLE, FLOAT, PTR, VOID, FloatType, IntType, Type
from burnish.semantics.libcall_types import (
    Address,
    Allocates,
    Callback,
    Copy,
    CType,
    Deallocates,
    Dereferenced,
    Endpoint,
    Extent,
    Family,
    Format,
    LibraryFunction,
    PointerParameter,
    State,
    Termination,
)

LIBRARY_FUNCTIONS: dict[str, LibraryFunction] = {}

_C_CONVENTIONS = ("", "ccc", "arm_apcscc", "arm_aapcscc", "arm_aapcs_vfpcc")


def library_function(call: Instruction) -> LibraryFunction | None:
    """The callee's row, if the call may be taken for one of the C library's function, and has its prototype."""
    if call.site is None or call.callee not in LIBRARY_FUNCTIONS or library_name(call) is None:
        return None
    row = LIBRARY_FUNCTIONS[call.callee]
    signature = call.site.signature
    is_declared_alike = signature.variadic == row.is_variadic and len(signature.parameters) == len(row.parameters)
    return row if is_declared_alike and call.site.convention in _C_CONVENTIONS and fits(row, call) else None


def library_name(call: Instruction) -> str | None:
    """The callee's name, if it is defined elsewhere and no attribute forbids taking it for the C library's."""
    caller = call.block.function
    callee = caller.module.functions.get(call.callee or "")
    if callee is None or call.site is None or call.site.signature is not callee.signature:
        return None
    if callee.is_definition and "available_externally" not in callee.keywords:
        return None
    if '"no-builtins"' in caller.attributes or f'"no-builtin-{callee.name}"' in caller.attributes:
        return None
    # `operator new` is declared `nobuiltin`, and the call that a new-expression makes is `builtin`.
    is_refused = "nobuiltin" in callee.attributes or "nobuiltin" in call.site.function
    return None if is_refused and "builtin" not in call.site.function else callee.name


def fits(row: LibraryFunction, call: Instruction) -> bool:
    """Whether the arguments and the result of a call, which may be indirect, have the types of the row."""
    module, arguments = call.block.function.module, call.arguments
    if len(arguments) < len(row.parameters) or (len(arguments) > len(row.parameters) and not row.is_variadic):
        return False
    pairs = zip((row.result, *row.parameters), (call, *arguments), strict=False)
    return all(_is_lowered_to(declared, value.type, module) for declared, value in pairs)


def _is_lowered_to(declared: CType | PointerParameter | Address, type: Type, module: Module) -> bool:
    match declared:
        case PointerParameter() | Address():
            return type is PTR
        case CType.VOID:
            return type is VOID
        case CType.FLOAT:
            return type is FLOAT
        case CType.DOUBLE:
            return type is DOUBLE
        case CType.LONG_DOUBLE:
            return isinstance(type, FloatType) and type.bits >= DOUBLE.bits
        case CType.STRUCT | CType.THREAD | CType.VA_LIST:
            return type is not VOID
    return isinstance(type, IntType) and type.bits in _widths(declared, module)


def _widths(integer: CType, module: Module) -> Sequence[int]:
    word = module.layout.pointer_bits()
    match integer:
        case CType.INT:
            return [min(word, 32)]
        case CType.LONG:
            return [32 if "windows" in module.triple else max(word, 32)]
        case CType.SIZE:
            return [word]
    return {CType.INT16: [16], CType.INT32: [32], CType.INT64: [64], CType.INTEGER: [16, 32, 64]}[integer]


def _add(names: str, result: CType | Address, *parameters: CType | PointerParameter, **facts: Any) -> None:
    for name in names.split():
        LIBRARY_FUNCTIONS[name] = LibraryFunction(name, result, parameters, **facts)


def _alias(name: str, aliases: str) -> None:
    for alias in aliases.split():
        LIBRARY_FUNCTIONS[alias] = LIBRARY_FUNCTIONS[name]._replace(name=alias)


def _reads(*size: int, stops_early: bool = False) -> PointerParameter:
    return PointerParameter(True, False, size, Dereferenced.FIRST_BYTE if stops_early else Dereferenced.ALL)


def _writes(*size: int, stops_early: bool = False) -> PointerParameter:
    return PointerParameter(False, True, size, Dereferenced.FIRST_BYTE if stops_early else Dereferenced.ALL)


def _nullable(pointer: PointerParameter) -> PointerParameter:
    return pointer._replace(dereferenced=Dereferenced.NOTHING)


_VOID, _INT, _LONG, _SIZE, _INT64 = CType.VOID, CType.INT, CType.LONG, CType.SIZE, CType.INT64
_INTEGER, _DOUBLE, _VA_LIST = CType.INTEGER, CType.DOUBLE, CType.VA_LIST
_REALS = {"": CType.DOUBLE, "f": CType.FLOAT, "l": CType.LONG_DOUBLE}

_STRING = PointerParameter(is_read=True, size=Extent.STRING)
_IN, _OUT, _IN_OUT = (
    PointerParameter(is_read=True),
    PointerParameter(is_written=True),
    PointerParameter(is_read=True, is_written=True),
)
_HANDLE = _IN_OUT._replace(is_handle=True)
_FUNCTION = PointerParameter(dereferenced=Dereferenced.NOTHING)
#: The library may do anything with it, now or later.
_ESCAPES = _nullable(_IN_OUT)._replace(is_captured=True, is_followed=True)
#: The kernel reports a bad address as an error.
_PATH, _KERNEL_IN, _KERNEL_OUT = _nullable(_STRING), _nullable(_IN), _nullable(_OUT)

_NEW_BLOCK, _LIBRARYS, _CAPTURED = Address(), Address(is_librarys=True), Address(is_librarys=True, is_captured=True)
_FIRST, _INSIDE_FIRST = Address(inside=0, is_argument=True), Address(inside=0)

_ERRNO, _HEAP, _LOCALE, _STATIC = State.ERRNO, State.HEAP, State.LOCALE, State.STATIC
#: A stream or a file may be backed by the program's own memory.
_SYSTEM, _FILES = State.SYSTEM, State.SYSTEM | State.CAPTURED
_ROUNDING, _FLAGS, _EVERYTHING = State.ROUNDING_MODE, State.FP_EXCEPTIONS, ~State.NONE
_RESULT, _FORMATTED, _OUTSIDE = Endpoint.RESULT, Endpoint.FORMATTED, Endpoint.OUTSIDE
_MAY_NOT_RETURN = Termination.MAY_NOT_RETURN

_Facts = dict[str, Any]
_IO: _Facts = {"reads": _FILES, "writes": _FILES | _ERRNO, "termination": _MAY_NOT_RETURN}
_OPENS: _Facts = {**_IO, "reads": _FILES | _HEAP, "writes": _FILES | _ERRNO | _HEAP}
_ALLOCATES: _Facts = {"reads": _HEAP, "writes": _HEAP | _ERRNO}
_YIELDS: _Facts = {"reads": _EVERYTHING, "writes": _EVERYTHING, "termination": _MAY_NOT_RETURN}


def _add_strings() -> None:
    exact, overlapping, copies = (Copy(0, 1, True),), (Copy(0, 1, True, True),), (Copy(0, 1),)
    prefix = _reads(2, stops_early=True)
    _add("memcpy", _FIRST, _writes(2), _reads(2), _SIZE, copies=exact)
    _add("mempcpy", _INSIDE_FIRST, _writes(2), _reads(2), _SIZE, copies=exact)
    _add("memmove", _FIRST, _writes(2), _reads(2), _SIZE, copies=overlapping)
    _add("bcopy", _VOID, _reads(2), _writes(2), _SIZE, copies=(Copy(1, 0, True, True),))
    until_found = _writes(3, stops_early=True), _reads(3, stops_early=True)
    _add("memccpy", _INSIDE_FIRST, *until_found, _INT, _SIZE, copies=copies)
    _add("memset", _FIRST, _writes(2), _INT, _SIZE, copies=copies)
    _add("bzero", _VOID, _writes(1), _SIZE)
    _add("memcmp bcmp", _INT, _reads(2), _reads(2), _SIZE)
    _add("memchr", _INSIDE_FIRST, prefix, _INT, _SIZE)
    _add("memrchr", _INSIDE_FIRST, _reads(2), _INT, _SIZE)
    _add("strlen", _SIZE, _STRING)
    _add("strnlen", _SIZE, _reads(1, stops_early=True), _SIZE)
    _add("wcslen", _SIZE, _IN)
    _add("strcmp", _INT, _STRING, _STRING)
    _add("strncmp", _INT, prefix, prefix, _SIZE)
    _add("strspn strcspn", _SIZE, _STRING, _STRING)
    _add("strchr strrchr strchrnul", _INSIDE_FIRST, _STRING, _INT)
    _add("strstr strpbrk", _INSIDE_FIRST, _STRING, _STRING)
    _add("strcpy", _FIRST, _OUT, _STRING, copies=copies)
    _add("stpcpy", _INSIDE_FIRST, _OUT, _STRING, copies=copies)
    _add("strncpy", _FIRST, _writes(2), prefix, _SIZE, copies=copies)
    _add("stpncpy", _INSIDE_FIRST, _writes(2), prefix, _SIZE, copies=copies)
    _add("strcat", _FIRST, _IN_OUT, _STRING, copies=copies)
    _add("strncat", _FIRST, _IN_OUT, prefix, _SIZE, copies=copies)
    for name in ("memcpy", "mempcpy", "memmove", "memset", "strcpy", "stpcpy", "strncpy", "strcat", "strncat"):
        # `_FORTIFY_SOURCE` adds the size of the target. If that is too small it aborts, which is defined behaviour.
        row = LIBRARY_FUNCTIONS[name]
        checked = (_nullable(each) if isinstance(each, PointerParameter) else each for each in row.parameters)
        _add(f"__{name}_chk", row.result, *checked, _SIZE, copies=row.copies, termination=_MAY_NOT_RETURN)

    text = _nullable(_IN_OUT)
    token = Address(inside=0, is_captured=True)
    _add("strtok", token, text._replace(is_captured=True), _STRING, reads=_STATIC, writes=_STATIC)
    rest = Address(inside=0, behind=2)
    _add("strtok_r", rest, text, _STRING, _IN_OUT._replace(receives=rest, is_followed=True))
    # At the end of the text, `strsep` does not look at the delimiters.
    rest = Address(behind=0)
    _add("strsep", rest, _IN_OUT._replace(receives=rest, is_followed=True), _nullable(_STRING))
    _add("strerror", _LIBRARYS, _INT, reads=_LOCALE | State.ENVIRONMENT, writes=_STATIC | _ERRNO)


def _add_locale() -> None:
    prefix = _reads(2, stops_early=True)
    _add("isalnum isalpha isblank iscntrl isgraph islower isprint ispunct isspace isupper", _INT, _INT, reads=_LOCALE)
    _add("isdigit isxdigit isascii toascii", _INT, _INT)
    _add("tolower toupper", _INT, _INT, reads=_LOCALE, copies=(Copy(_RESULT, 0),))
    _add("__ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __errno_location", _LIBRARYS)
    _add("__ctype_get_mb_cur_max", _SIZE, reads=_LOCALE)
    _add("strcasecmp", _INT, _STRING, _STRING, reads=_LOCALE)
    _add("strncasecmp", _INT, prefix, prefix, _SIZE, reads=_LOCALE)
    _add("strcasestr", _INSIDE_FIRST, _STRING, _STRING, reads=_LOCALE)
    _add("strcoll", _INT, _STRING, _STRING, reads=_LOCALE, writes=_ERRNO)
    converts: _Facts = {"reads": _LOCALE, "writes": _ERRNO, "copies": (Copy(0, 1),)}
    _add("strxfrm", _SIZE, _writes(2, stops_early=True), _STRING, _SIZE, **converts)
    _add("mbstowcs wcstombs", _SIZE, _nullable(_OUT), _nullable(_IN), _SIZE, **converts)
    converts |= {"reads": _LOCALE | _STATIC, "writes": _ERRNO | _STATIC}
    _add("mbtowc", _INT, _nullable(_OUT), _nullable(prefix), _SIZE, **converts)
    _add("wctomb", _INT, _nullable(_OUT), _INTEGER, **converts)
    reads, writes = _LOCALE | _SYSTEM | State.ENVIRONMENT, _LOCALE | _STATIC | _ERRNO
    _add("setlocale", _LIBRARYS, _INT, _nullable(_STRING), reads=reads, writes=writes)
    _add("localeconv", _LIBRARYS, reads=_LOCALE, writes=_STATIC)


def _add_numbers() -> None:
    end = _nullable(_OUT)._replace(receives=_INSIDE_FIRST)
    parses: _Facts = {"reads": _LOCALE, "writes": _ERRNO}
    _add("atoi", _INT, _STRING, **parses)
    _add("atol", _LONG, _STRING, **parses)
    _add("atoll", _INT64, _STRING, **parses)
    _add("strtol strtoul", _LONG, _STRING, end, _INT, **parses)
    _add("strtoll strtoull strtoimax strtoumax", _INT64, _STRING, end, _INT, **parses)
    for name in ("strtol", "strtoul", "strtoll", "strtoull", "strtoimax", "strtoumax"):
        _alias(name, f"__isoc23_{name}")
    parses = {"reads": _LOCALE | _ROUNDING, "writes": _ERRNO | _FLAGS}
    _add("atof", _DOUBLE, _STRING, **parses)
    _add("strtod", _DOUBLE, _STRING, end, **parses)
    _add("strtof", CType.FLOAT, _STRING, end, **parses)
    _add("strtold", CType.LONG_DOUBLE, _STRING, end, **parses)
    for prefix, integer in (("", _INT), ("l", _LONG), ("ll", _INT64)):
        _add(f"{prefix}abs", integer, integer)
        _add(f"{prefix}div", CType.STRUCT, integer, integer)
        _add(f"ffs{prefix}", _INT, integer)
    _add("htonl ntohl", CType.INT32, CType.INT32)
    _add("htons ntohs", CType.INT16, CType.INT16)
    seeded: _Facts = {"reads": _STATIC | State.CAPTURED, "writes": _STATIC | State.CAPTURED}
    _add("rand", _INT, **seeded)
    _add("random lrand48", _LONG, **seeded)
    _add("drand48", _DOUBLE, **seeded)
    _add("srand srandom", _VOID, _INT, **seeded)
    _add("srand48", _VOID, _LONG, **seeded)
    _add("rand_r", _INT, _IN_OUT)


def _add_mathematics(suffix: str, real: CType) -> None:
    def add(names: str, result: CType, *parameters: CType | PointerParameter, **facts: Any) -> None:
        _add(" ".join(name + suffix for name in names.split()), result, *parameters, **facts)

    # Even an exact function raises the invalid exception for a signalling NaN.
    exact: _Facts = {"writes": _FLAGS}
    rounds: _Facts = {"reads": _ROUNDING, "writes": _FLAGS | _ERRNO}
    add("fabs", real, real)
    add("copysign", real, real, real)
    add("floor ceil trunc round roundeven", real, real, **exact)
    add("fmin fmax", real, real, real, **exact)
    add("frexp modf", real, real, _OUT, **exact)
    add("rint nearbyint", real, real, reads=_ROUNDING, **exact)
    add("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc tgamma", real, real, **rounds)
    add("sqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p logb", real, real, **rounds)
    add("pow hypot atan2 fmod remainder fdim nextafter", real, real, real, **rounds)
    add("fma", real, real, real, real, **rounds)
    add("ldexp scalbn", real, real, _INT, **rounds)
    add("scalbln", real, real, _LONG, **rounds)
    add("remquo", real, real, real, _OUT, **rounds)
    add("sincos", _VOID, real, _OUT, _OUT, **rounds)
    add("ilogb", _INT, real, **rounds)
    add("lround lrint", _LONG, real, **rounds)
    add("llround llrint", _INT64, real, **rounds)
    add("lgamma", real, real, reads=_ROUNDING, writes=_FLAGS | _ERRNO | State.VARIABLES)
    add("nan", real, _STRING, writes=_ERRNO)


def _add_fp_environment() -> None:
    add, both = partial(_add, is_fenv_function=True), _ROUNDING | _FLAGS
    add("fegetround", _INT, reads=_ROUNDING)
    add("fesetround", _INT, _INT, writes=_ROUNDING)
    add("fetestexcept", _INT, _INT, reads=_FLAGS)
    add("feclearexcept", _INT, _INT, reads=_FLAGS, writes=_FLAGS)
    add("feraiseexcept", _INT, _INT, reads=both, writes=_FLAGS, termination=_MAY_NOT_RETURN)
    add("fegetexceptflag", _INT, _OUT, _INT, reads=_FLAGS)
    add("fesetexceptflag", _INT, _IN, _INT, reads=_FLAGS, writes=_FLAGS)
    add("fegetenv", _INT, _OUT, reads=both)
    add("feholdexcept", _INT, _OUT, reads=both, writes=both)
    # `FE_DFL_ENV` need not be the address of an object.
    add("fesetenv", _INT, _nullable(_IN), writes=both)
    add("feupdateenv", _INT, _nullable(_IN), reads=both, writes=both, termination=_MAY_NOT_RETURN)


def _add_allocation() -> None:
    old = _nullable(_HANDLE)
    _add("malloc valloc", _NEW_BLOCK, _SIZE, allocation=Allocates((0,)), **_ALLOCATES)
    _add("calloc", _NEW_BLOCK, _SIZE, _SIZE, allocation=Allocates((0, 1), is_zeroed=True), **_ALLOCATES)
    _add("aligned_alloc memalign", _NEW_BLOCK, _SIZE, _SIZE, allocation=Allocates((1,), alignment=0), **_ALLOCATES)
    stored = Allocates((2,), alignment=1, stored_at=0)
    _add("posix_memalign", _INT, _OUT._replace(receives=_NEW_BLOCK), _SIZE, _SIZE, allocation=stored, **_ALLOCATES)
    _add("realloc", _NEW_BLOCK, old, _SIZE, allocation=Allocates((1,), resizes=0), **_ALLOCATES)
    _add("reallocarray", _NEW_BLOCK, old, _SIZE, _SIZE, allocation=Allocates((1, 2), resizes=0), **_ALLOCATES)
    duplicates: _Facts = {"allocation": Allocates(()), "copies": (Copy(_RESULT, 0),), **_ALLOCATES}
    _add("strdup", _NEW_BLOCK, _STRING, **duplicates)
    _add("strndup", _NEW_BLOCK, _reads(1, stops_early=True), _SIZE, **duplicates)
    # Only since POSIX.1-2024 must `free` leave `errno` alone.
    _add("free", _VOID, old, deallocation=Deallocates(0), **_ALLOCATES)


def _add_new_and_delete(new: str, delete: str, family: Family) -> None:
    """By their Itanium names, in which `size_t` is `m` or `j`. A new-expression need not call the new-handler."""
    old, tag = _nullable(_HANDLE), PointerParameter(dereferenced=Dereferenced.NOTHING)
    frees: _Facts = {"deallocation": Deallocates(0, family), **_ALLOCATES}
    allocates: _Facts = {"termination": _MAY_NOT_RETURN, **_ALLOCATES}
    for aligned, extra in (("", ()), ("St11align_val_t", (_SIZE,))):
        block = Allocates((0,), family, alignment=1 if aligned else None)
        nothrow = f"{aligned}RKSt9nothrow_t"
        _add(
            f"{new}m{aligned} {new}j{aligned}",
            _NEW_BLOCK,
            _SIZE,
            *extra,
            allocation=block._replace(throws=True),
            **allocates,
        )
        _add(f"{new}m{nothrow} {new}j{nothrow}", _NEW_BLOCK, _SIZE, *extra, tag, allocation=block, **allocates)
        _add(f"{delete}Pv{aligned}", _VOID, old, *extra, **frees)
        _add(f"{delete}Pvm{aligned} {delete}Pvj{aligned}", _VOID, old, _SIZE, *extra, **frees)
        _add(f"{delete}Pv{nothrow}", _VOID, old, *extra, tag, **frees)


def _add_formatted(name: str, *parameters: CType | PointerParameter, copies: tuple[Copy, ...], **facts: Any) -> None:
    """A function whose format follows `parameters`, and its twin that takes a `va_list`."""
    format = Format(len(parameters), is_scanf="scanf" in name)
    if not format.is_scanf:
        copies = (*copies, Copy(copies[0].target, format.argument))
    twin = "__v" + name.removeprefix("__") if name.startswith("__") else "v" + name
    _add(name, _INT, *parameters, _STRING, is_variadic=True, format=format, copies=copies, **facts)
    _add(twin, _INT, *parameters, _STRING, _VA_LIST, format=format, copies=copies, **facts)


def _add_printf_and_scanf() -> None:
    # `%m` prints `errno`, and to round a number to decimal digits may raise the inexact exception.
    reads, writes = _LOCALE | _ROUNDING | _ERRNO, _ERRNO | _FLAGS
    prints: _Facts = {"reads": reads, "writes": writes, "copies": (Copy(0, _FORMATTED),)}
    sends: _Facts = {**_IO, "reads": reads | _FILES, "writes": writes | _FILES, "copies": (Copy(_OUTSIDE, _FORMATTED),)}
    _add_formatted("printf", **sends)
    _add_formatted("fprintf", _HANDLE, **sends)
    _add_formatted("dprintf", _INT, **sends)
    _add_formatted("sprintf", _OUT, **prints)
    _add_formatted("snprintf", _writes(1, stops_early=True), _SIZE, **prints)
    allocates: _Facts = {**sends, "reads": reads | _SYSTEM | _HEAP, "writes": writes | _SYSTEM | _HEAP}
    _add_formatted("asprintf", _OUT._replace(receives=_LIBRARYS), **allocates)
    _add_formatted("__printf_chk", _INT, **sends)
    _add_formatted("__fprintf_chk", _HANDLE, _INT, **sends)
    _add_formatted("__sprintf_chk", _nullable(_OUT), _INT, _SIZE, termination=_MAY_NOT_RETURN, **prints)
    bounded = _nullable(_writes(1)), _SIZE, _INT, _SIZE
    _add_formatted("__snprintf_chk", *bounded, termination=_MAY_NOT_RETURN, **prints)

    reads, writes = _LOCALE | _ROUNDING | _HEAP, _ERRNO | _FLAGS | _HEAP
    receives: _Facts = {**_IO, "reads": reads | _FILES, "writes": writes | _FILES}
    _add_formatted("scanf", copies=(Copy(_FORMATTED, _OUTSIDE),), **receives)
    _add_formatted("fscanf", _HANDLE, copies=(Copy(_FORMATTED, _OUTSIDE),), **receives)
    _add_formatted("sscanf", _STRING, copies=(Copy(_FORMATTED, 0),), reads=reads, writes=writes)
    for name in ("scanf", "fscanf", "sscanf", "vscanf", "vfscanf", "vsscanf"):
        _alias(name, f"__isoc99_{name} __isoc23_{name}")


def _add_streams() -> None:
    sends: _Facts = {**_IO, "copies": (Copy(_OUTSIDE, 0),)}
    receives: _Facts = {**_IO, "copies": (Copy(0, _OUTSIDE),)}
    _add("fopen fopen64", _LIBRARYS, _PATH, _STRING, **_OPENS)
    _add("freopen freopen64", Address(inside=2), _PATH, _STRING, _HANDLE, **_OPENS)
    _add("fdopen", _LIBRARYS, _INT, _STRING, **_OPENS)
    _add("tmpfile tmpfile64", _LIBRARYS, **_OPENS)
    _add("popen", _LIBRARYS, _STRING, _STRING, **_OPENS | {"reads": _FILES | _HEAP | State.ENVIRONMENT})
    _add("fclose pclose closedir", _INT, _HANDLE, **_OPENS)
    _add("fflush", _INT, _nullable(_HANDLE), **_IO)
    _add("feof ferror fileno", _INT, _HANDLE, **_IO)
    _add("rewind clearerr", _VOID, _HANDLE, **_IO)
    _add("fseek", _INT, _HANDLE, _LONG, _INT, **_IO)
    _add("fseeko fseeko64", _INT, _HANDLE, _INTEGER, _INT, **_IO)
    _add("ftell", _LONG, _HANDLE, **_IO)
    _add("ftello ftello64", _INTEGER, _HANDLE, **_IO)
    _add("fgetpos fgetpos64", _INT, _HANDLE, _OUT, **_IO)
    _add("fsetpos fsetpos64", _INT, _HANDLE, _IN, **_IO)
    buffer = _nullable(_IN_OUT)._replace(is_captured=True)
    _add("setbuf", _VOID, _HANDLE, buffer, **_IO, copies=(Copy(1, _OUTSIDE),))
    _add("setvbuf", _INT, _HANDLE, buffer, _INT, _SIZE, **_IO, copies=(Copy(1, _OUTSIDE),))
    _add("getc fgetc getc_unlocked", _INT, _HANDLE, **_IO, copies=(Copy(_RESULT, _OUTSIDE),))
    _add("getchar getchar_unlocked", _INT, **_IO, copies=(Copy(_RESULT, _OUTSIDE),))
    _add("putc fputc putc_unlocked ungetc", _INT, _INT, _HANDLE, **sends)
    _add("putchar putchar_unlocked", _INT, _INT, **sends)
    _add("puts", _INT, _STRING, **sends)
    _add("fputs", _INT, _STRING, _HANDLE, **sends)
    _add("perror", _VOID, _nullable(_STRING), **sends | {"reads": _FILES | _ERRNO | _LOCALE})
    _add("fwrite", _SIZE, _reads(1, 2, stops_early=True), _SIZE, _SIZE, _HANDLE, **sends)
    _add("fread", _SIZE, _writes(1, 2, stops_early=True), _SIZE, _SIZE, _HANDLE, **receives)
    _add("fgets", _INSIDE_FIRST, _nullable(_OUT), _INT, _HANDLE, **receives)
    line = _nullable(_IN_OUT)._replace(receives=Address(behind=0, is_librarys=True), is_followed=True)
    _add("getline", _SIZE, line, _nullable(_IN_OUT), _HANDLE, **_OPENS)
    _add("getdelim __getdelim", _SIZE, line, _nullable(_IN_OUT), _INT, _HANDLE, **_OPENS)

    _add("write", _SIZE, _INT, _nullable(_reads(2)), _SIZE, **_IO, copies=(Copy(_OUTSIDE, 1),))
    _add("pwrite pwrite64", _SIZE, _INT, _nullable(_reads(2)), _SIZE, _INTEGER, **_IO, copies=(Copy(_OUTSIDE, 1),))
    _add("send", _SIZE, _INT, _nullable(_reads(2)), _SIZE, _INT, **_IO, copies=(Copy(_OUTSIDE, 1),))
    _add("read", _SIZE, _INT, _nullable(_writes(2)), _SIZE, **_IO, copies=(Copy(1, _OUTSIDE),))
    _add("pread pread64", _SIZE, _INT, _nullable(_writes(2)), _SIZE, _INTEGER, **_IO, copies=(Copy(1, _OUTSIDE),))
    _add("recv", _SIZE, _INT, _nullable(_writes(2)), _SIZE, _INT, **_IO, copies=(Copy(1, _OUTSIDE),))


def _add_files() -> None:
    _add("open open64", _INT, _PATH, _INT, is_variadic=True, **_IO)
    _add("creat creat64 access chmod mkdir", _INT, _PATH, _INTEGER, **_IO)
    _add("remove unlink rmdir chdir", _INT, _PATH, **_IO)
    _add("rename", _INT, _PATH, _PATH, **_IO)
    _add("utimes", _INT, _PATH, _KERNEL_IN, **_IO)
    _add("stat stat64 lstat lstat64", _INT, _PATH, _KERNEL_OUT, **_IO)
    _add("fstat fstat64", _INT, _INT, _KERNEL_OUT, **_IO)
    _add("close dup isatty fsync fdatasync", _INT, _INT, **_IO)
    _add("dup2 fchmod ftruncate ftruncate64", _INT, _INT, _INTEGER, **_IO)
    _add("fchown", _INT, _INT, _INTEGER, _INTEGER, **_IO)
    _add("lseek lseek64", _INTEGER, _INT, _INTEGER, _INT, **_IO)
    _add("fcntl fcntl64 ioctl", _INT, _INT, _INTEGER, is_variadic=True, **_IO)
    _add("pipe", _INT, _KERNEL_OUT, **_IO)
    _add("mkstemp mkstemp64", _INT, _IN_OUT, **_IO)
    _add("readlink", _SIZE, _PATH, _nullable(_writes(2)), _SIZE, **_IO)
    _add("opendir", _LIBRARYS, _PATH, **_OPENS)
    names = (Copy(_RESULT, _OUTSIDE),)
    _add("readdir readdir64", _LIBRARYS, _HANDLE, **_IO, copies=names)
    _add("getcwd", Address(inside=0, is_librarys=True), _nullable(_writes(1)), _SIZE, **_OPENS, copies=names)
    resolved = Address(inside=1, is_librarys=True)
    _add("realpath", resolved, _PATH, _nullable(_OUT), **_OPENS, copies=(Copy(1, 0), *names))
    static: _Facts = {**_IO, "reads": _SYSTEM | _STATIC, "writes": _SYSTEM | _STATIC | _ERRNO}
    _add("tmpnam", Address(inside=0, is_librarys=True), _nullable(_OUT), **static)
    mapping, both_ways = Address(inside=0, is_librarys=True), (Copy(_RESULT, _OUTSIDE), Copy(_OUTSIDE, _RESULT))
    _add("mmap mmap64", mapping, _ESCAPES, _SIZE, _INT, _INT, _INT, _INTEGER, copies=both_ways, **_OPENS)
    _add("mremap", mapping, _ESCAPES, _SIZE, _SIZE, _INT, is_variadic=True, **_OPENS)
    _add("munmap", _INT, _nullable(_HANDLE), _SIZE, **_OPENS)
    _add("sbrk", _LIBRARYS, _SIZE, **_OPENS)


def _add_time() -> None:
    # Time passes, so two calls in a row need not agree.
    asks: _Facts = {"reads": _SYSTEM, "writes": _SYSTEM | _ERRNO}
    _add("time", _INTEGER, _nullable(_OUT), **asks)
    _add("clock", _INTEGER, **asks)
    _add("gettimeofday", _INT, _KERNEL_OUT, _KERNEL_OUT, **asks)
    _add("clock_gettime getrusage", _INT, _INT, _KERNEL_OUT, **asks)
    _add("getpid getuid geteuid", _INTEGER, reads=_SYSTEM)
    _add("getpagesize", _INT, reads=_SYSTEM)
    _add("sysconf", _LONG, _INT, **asks)
    _add("difftime", _DOUBLE, _INTEGER, _INTEGER, reads=_ROUNDING, writes=_FLAGS)
    zone = _SYSTEM | _STATIC | _LOCALE | State.ENVIRONMENT | State.VARIABLES
    zoned: _Facts = {"reads": zone, "writes": _STATIC | _ERRNO | State.VARIABLES}
    _add("gmtime localtime ctime asctime", _LIBRARYS, _IN, copies=(Copy(_RESULT, 0),), **zoned)
    _add("ctime_r asctime_r", Address(inside=1), _IN, _OUT, **zoned)
    # A `struct tm` points to the name of its zone.
    filled = _OUT._replace(receives=_LIBRARYS, struct_size=56)
    _add("gmtime_r localtime_r", Address(inside=1), _IN, filled, **zoned)
    _add("mktime", _INTEGER, filled._replace(is_read=True), **zoned)
    time = _IN._replace(is_followed=True)
    _add("strftime", _SIZE, _writes(1, stops_early=True), _SIZE, _STRING, time, copies=(Copy(0, 2),), **zoned)


def _add_process() -> None:
    environment = State.ENVIRONMENT
    sets: _Facts = {"reads": environment | _HEAP, "writes": environment | _HEAP | _ERRNO}
    _add("getenv secure_getenv", _CAPTURED, _STRING, reads=environment)
    _add("setenv", _INT, _nullable(_STRING), _STRING, _INT, copies=(Copy(_OUTSIDE, 0), Copy(_OUTSIDE, 1)), **sets)
    _add("unsetenv", _INT, _nullable(_STRING), **sets)
    _add("putenv", _INT, _STRING._replace(is_captured=True), **sets)
    _add("system", _INT, _nullable(_STRING), **_IO | {"reads": _FILES | environment})
    parsing = _FILES | _STATIC | State.VARIABLES
    options: _Facts = {**_IO, "reads": parsing | environment | _LOCALE, "writes": parsing | _ERRNO}
    _add("getopt", _INT, _INT, _ESCAPES, _STRING, **options)
    _add("getopt_long", _INT, _INT, _ESCAPES, _STRING, _ESCAPES, _nullable(_OUT), **options)

    # A handler of SIGABRT runs first.
    aborts: _Facts = {**_IO, "reads": _EVERYTHING, "termination": Termination.ABORTS}
    _add("abort __stack_chk_fail", _VOID, **aborts)
    _add("__assert_fail", _VOID, _STRING, _STRING, _INT, _nullable(_STRING), **aborts)
    _add("__assert_rtn", _VOID, _nullable(_STRING), _STRING, _INT, _STRING, **aborts)
    leaves: _Facts = {**_YIELDS, "termination": Termination.NEVER_RETURNS}
    _add("_exit _Exit", _VOID, _INT, **_IO | {"termination": Termination.NEVER_RETURNS})
    _add("exit quick_exit", _VOID, _INT, **leaves)
    _add("longjmp _longjmp siglongjmp __longjmp_chk", _VOID, _HANDLE, _INT, **leaves)
    twice: _Facts = {**_YIELDS, "termination": Termination.RETURNS_TWICE}
    _add("setjmp _setjmp", _INT, _HANDLE, **twice)
    _add("sigsetjmp __sigsetjmp", _INT, _HANDLE, _INT, **twice)

    handler = _FUNCTION._replace(is_captured=True)
    registers: _Facts = {"reads": _STATIC | _SYSTEM, "writes": _STATIC | _SYSTEM | _ERRNO}
    _add("atexit at_quick_exit", _INT, handler, callback=Callback(0, is_deferred=True), **registers)
    _add("signal sysv_signal __sysv_signal", _CAPTURED, _INT, handler, callback=Callback(1, (), True), **_YIELDS)
    _add("sigaction", _INT, _INT, _ESCAPES, _KERNEL_OUT._replace(receives=_CAPTURED, struct_size=152), **_YIELDS)
    _add("sigemptyset sigfillset", _INT, _nullable(_OUT), writes=_ERRNO)
    _add("sigaddset sigdelset", _INT, _nullable(_IN_OUT), _INT, writes=_ERRNO)
    _add("pause fork sched_yield", _INT, **_YIELDS)
    _add("raise sleep usleep", _INT, _INT, **_YIELDS)
    _add("kill", _INT, _INT, _INT, **_YIELDS)
    _add("nanosleep", _INT, _KERNEL_IN, _KERNEL_OUT, **_YIELDS)
    _add("wait", _INT, _KERNEL_OUT, **_YIELDS)
    _add("waitpid", _INT, _INT, _KERNEL_OUT, _INT, **_YIELDS)

    elements = PointerParameter(True, True, (1, 2), Dereferenced.NOTHING)
    sorts: _Facts = {"callback": Callback(3, (0, 0)), "copies": (Copy(0, 0, may_overlap=True),), "writes": _ERRNO}
    _add("qsort", _VOID, elements, _SIZE, _SIZE, _FUNCTION, termination=_MAY_NOT_RETURN, **sorts)
    searches: _Facts = {"callback": Callback(4, (0, 1)), "termination": _MAY_NOT_RETURN}
    _add("bsearch", Address(inside=1), _nullable(_IN), _nullable(_reads(2, 3)), _SIZE, _SIZE, _FUNCTION, **searches)


def _add_threads() -> None:
    thread, attributes, handler = CType.THREAD, _nullable(_HANDLE), _FUNCTION._replace(is_captured=True)
    _add("pthread_create", _INT, _OUT, attributes, handler, _ESCAPES, callback=Callback(2, (3,), True), **_YIELDS)
    _add("pthread_join", _INT, thread, _nullable(_OUT)._replace(receives=_CAPTURED), **_YIELDS)
    _add("pthread_exit", _VOID, _ESCAPES, **_YIELDS | {"termination": Termination.NEVER_RETURNS})
    _add("pthread_self", thread, reads=_SYSTEM)
    _add("pthread_detach", _INT, thread, **_YIELDS)
    _add("pthread_once", _INT, _HANDLE, _FUNCTION, callback=Callback(1), **_YIELDS)
    _add("pthread_key_create", _INT, _OUT, handler, callback=Callback(1, is_deferred=True), **_YIELDS)
    _add("pthread_getspecific", _CAPTURED, _INTEGER, reads=_STATIC)
    _add("pthread_setspecific", _INT, _INTEGER, _ESCAPES, reads=_STATIC, writes=_STATIC | _ERRNO)
    _add("pthread_mutex_init pthread_cond_init", _INT, _HANDLE, attributes, **_YIELDS)
    _add("pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock", _INT, _HANDLE, **_YIELDS)
    _add("pthread_mutex_destroy pthread_cond_destroy pthread_barrier_wait", _INT, _HANDLE, **_YIELDS)
    _add("pthread_cond_signal pthread_cond_broadcast sem_post sem_wait", _INT, _HANDLE, **_YIELDS)
    _add("pthread_cond_wait", _INT, _HANDLE, _HANDLE, **_YIELDS)
    _add("pthread_cond_timedwait", _INT, _HANDLE, _HANDLE, _IN, **_YIELDS)
    _add("pthread_barrier_init", _INT, _HANDLE, attributes, _INT, **_YIELDS)
    _add("sem_init", _INT, _HANDLE, _INT, _INT, **_YIELDS)


_add_strings()
_add_locale()
_add_numbers()
for _suffix, _real in _REALS.items():
    _add_mathematics(_suffix, _real)
_add_fp_environment()
_add_allocation()
_add_new_and_delete("_Znw", "_Zdl", Family.NEW)
_add_new_and_delete("_Zna", "_Zda", Family.NEW_ARRAY)
_add_printf_and_scanf()
_add_streams()
_add_files()
_add_time()
_add_process()
_add_threads()
