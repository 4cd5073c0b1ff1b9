"""The macros that a compiler may define otherwise than our clang, and what to try where it cannot be asked."""

import re
from collections.abc import Sequence

from burnish.toolchain.clang import named_target

Flags = tuple[str, ...]

#: Each is 1 or undefined.
_SWITCH = (
    r"__FP_FAST_FMA\w*|__STDC_IEC_559\w*|__tune_\w+|__(LITTLE|BIG)_ENDIAN__|__(FLOAT128|MMX_WITH_SSE)__"
    r"|__(SUPPORT_SNAN|NO_SIGNED_ZEROS|NO_MATH_ERRNO|(ROUNDING|NO_TRAPPING|ASSOCIATIVE|RECIPROCAL)_MATH)__"
    r"|__(WINT_UNSIGNED|SANITIZE_(HW)?ADDRESS|SANITIZE_THREAD)__|__HAVE_SPECULATION_SAFE_VALUE"
)
#: The values of these cannot be listed.
_NUMBER = (
    r"__(GCC_IEC_559|STDC_IEC_60559|FLT\d+X?_|BFLT16_|DEC\d+_|U?INT_FAST|ATOMIC_HLE|SSP|GCC_\w+STRUCTIVE)\w*"
    r"|__(STDC_ISO_10646|BIGGEST_ALIGNMENT|BITINT_MAXWIDTH|FLOAT_WORD_ORDER|SIZEOF_FLOAT(80|128)|CET|PI[CE]|pi[ce])__"
    r"|__(\w+_IS_IEC_60559|(BOOL|SCHAR|LLONG|LONG_LONG|POINTER|UINTMAX|UINTPTR)_WIDTH|(WCHAR|WINT|SIG_ATOMIC)_MIN)__"
    r"|_FORTIFY_SOURCE|_OPENACC|__GXX_ABI_VERSION"
)
#: With no `-march` or `-mcpu`, these come from how a GCC for the target was configured.
_BY_CONFIGURATION = {"arm": r"__ARM_(?!EABI)\w+|__thumb2?__|__SOFTFP__", "riscv": r"__riscv_(?!xlen)\w+"}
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
    is_number = re.fullmatch(_NUMBER, name) or _is_configured(name, command)
    if is_number and is_evaluated:
        return None
    return [(f"-U{name}",), _defining(name, 1)] if is_number or re.fullmatch(_SWITCH, name) else []


def _is_configured(name: str, command: Sequence[str]) -> bool:
    if not name.startswith("__") or any(word.startswith(("-march=", "-mcpu=")) for word in command):
        return False
    target = named_target(command) or ""
    return any(target.startswith(family) and re.fullmatch(names, name) for family, names in _BY_CONFIGURATION.items())


def _defining(name: str, value: int) -> Flags:
    return f"-U{name}", f"-D{name}={value}"
