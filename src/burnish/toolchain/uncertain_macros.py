"""The macros that a compiler may define otherwise than our clang, and what to try where it cannot be asked."""

from collections.abc import Collection, Sequence

from burnish.toolchain.clang import named_target
from burnish.toolchain.selected_text import may_paste, pasted_lengths

Flags = tuple[str, ...]

#: Each is 1 or undefined. In these lists, a name that does not end with `__` stands for all that begin with it.
_SWITCHES = (
    *("__FP_FAST_FMA", "__STDC_IEC_559", "__tune_", "__LITTLE_ENDIAN__", "__BIG_ENDIAN__", "__FLOAT128__"),
    *("__MMX_WITH_SSE__", "__SUPPORT_SNAN__", "__NO_SIGNED_ZEROS__", "__NO_MATH_ERRNO__", "__ROUNDING_MATH__"),
    *("__NO_TRAPPING_MATH__", "__ASSOCIATIVE_MATH__", "__RECIPROCAL_MATH__", "__WINT_UNSIGNED__"),
    *("__SANITIZE_ADDRESS__", "__SANITIZE_HWADDRESS__", "__SANITIZE_THREAD__", "__HAVE_SPECULATION_SAFE_VALUE"),
)
#: The values of these cannot be listed.
_NUMBERS = (
    *("__GCC_IEC_559", "__STDC_IEC_60559", "__FLT16", "__FLT32", "__FLT64", "__FLT128", "__BFLT16_", "__DEC32_"),
    *("__DEC64_", "__DEC128_", "__INT_FAST", "__UINT_FAST", "__ATOMIC_HLE", "__SSP", "__GCC_CONSTRUCTIVE"),
    *("__GCC_DESTRUCTIVE", "__STDC_ISO_10646__", "__BIGGEST_ALIGNMENT__", "__BITINT_MAXWIDTH__", "__CET__"),
    *("__FLOAT_WORD_ORDER__", "__SIZEOF_FLOAT80__", "__SIZEOF_FLOAT128__", "__PIC__", "__PIE__", "__pic__", "__pie__"),
    *("__WCHAR_MIN__", "__WINT_MIN__", "__SIG_ATOMIC_MIN__", "_FORTIFY_SOURCE", "_OPENACC", "__GXX_ABI_VERSION"),
    *(f"__{name}_IS_IEC_60559__" for name in ("FLT", "DBL", "LDBL")),
    *(f"__{name}_WIDTH__" for name in ("BOOL", "SCHAR", "LLONG", "LONG_LONG", "POINTER", "UINTMAX", "UINTPTR")),
)
#: With no `-march` or `-mcpu`, these come from how a GCC for the target was configured.
_BY_CONFIGURATION = {"arm": ("__ARM_", "__thumb__", "__thumb2__", "__SOFTFP__"), "riscv": ("__riscv_",)}
_BY_TARGET = ("__ARM_EABI", "__riscv_xlen")
#: For each default of GCC, the releases that have it.
_STANDARDS = {
    ("-U__STDC_VERSION__",): range(5),
    ("-std=gnu11",): range(5, 8),
    (): range(8, 15),
    ("-std=gnu23",): range(15, 99),
}
_CLANG_RELEASES = range(7, 24)


def clang_guesses(name: str) -> list[Flags]:
    """The flags for each definition that another clang may give the macro. Empty if there is no doubt."""
    return [_defining(name, major) for major in _CLANG_RELEASES] if name == "__clang_major__" else []


def gcc_guesses(name: str, is_evaluated: bool, command: Sequence[str], versions: Sequence[str]) -> list[Flags] | None:
    """The same for a GCC of one of the `versions`. None if they are too many, unless only `defined` is asked."""
    if name == "__STDC_VERSION__" and not any(word.startswith(("-std=", "-ansi")) for word in command):
        majors = {int(version.partition(".")[0]) for version in versions}
        return [flags for flags, releases in _STANDARDS.items() if not majors.isdisjoint(releases)]
    if name.startswith("FP_FAST_FMA"):
        name = f"__{name}"  # From which the C library derives it.
    is_number = name.startswith((*_NUMBERS, *_configured(command))) and not name.startswith(_BY_TARGET)
    if is_number and is_evaluated:
        return None
    return [(f"-U{name}",), _defining(name, 1)] if is_number or name.startswith(_SWITCHES) else []


def pasted_macro(tokens: Collection[str], command: Sequence[str]) -> str | None:
    """One of GCC's, or the start of its name, that `##` may make of these tokens."""

    def may_be_made(name: str) -> bool:
        starts = (start for start in pasted_lengths(name, tokens) if start < len(name))
        if name.endswith("__"):
            return any(start and name[start:] in tokens for start in starts)
        return any(token.startswith(name[start:]) for start in starts for token in tokens)

    names = (*_SWITCHES, *_NUMBERS, *_configured(command)) if may_paste(tokens) else ()
    return next(filter(may_be_made, names), None)


def _configured(command: Sequence[str]) -> Sequence[str]:
    if any(word.startswith(("-march=", "-mcpu=")) for word in command):
        return ()
    target = named_target(command) or ""
    return next((names for family, names in _BY_CONFIGURATION.items() if target.startswith(family)), ())


def _defining(name: str, value: int) -> Flags:
    return f"-U{name}", f"-D{name}={value}"
