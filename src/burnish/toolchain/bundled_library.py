"""Finds what a file takes from the bundled C library headers that the build's own may give otherwise."""

import os
import re
from collections.abc import Collection

from burnish.toolchain.bundle import ZIG_LIBRARY
from burnish.toolchain.selected_text import Selection

_FOLDER = os.path.realpath(f"{ZIG_LIBRARY}/libc")
#: For these the bundled library is the build's in another release, which has the same binary interface.
_SAME_LIBRARY = re.compile(r".*-linux(-(gnu|musl)\w*)?")
_BY_RELEASE = re.compile(r"__GLIBC_MINOR__|LINUX_VERSION_\w+|(MIN)?SIGSTKSZ|PTHREAD_STACK_MIN|[AP]F_MAX")
#: By these a program asks which library it has, and what that offers.
_IDENTITY = re.compile(r"_+(NEWLIB|PICOLIBC|GLIBC|UCLIBC|BIONIC|AVR_LIBC|POSIX|XOPEN)\w*")
_TYPE = re.compile(r"\b\w+(?:_t|jmp_buf)\b|\b(?:jmp_buf|fd_set)\b|(?<=\bstruct )\w+(?=\s*\{)")
#: The target fixes these types, and the program itself sets these macros.
_FIXED = re.compile(r"u?int\w+_t|s?size_t|ptrdiff_t|wchar_t|_\w+_SOURCE")


def doubtful_name(selection: Selection, names: Collection[str], target: str) -> str | None:
    """One of `names`, if there is any."""
    headers = {path: text for path, text in selection.headers.items() if path.is_relative_to(_FOLDER)}
    if not headers:
        return None
    if _SAME_LIBRARY.fullmatch(target):
        return min(filter(_BY_RELEASE.fullmatch, names), default=None)
    given = {name for name, macro in selection.macros.items() if macro.header in headers} - selection.standard_macros
    given.update(*map(_TYPE.findall, headers.values()))
    used = (name for name in names if name in given or _IDENTITY.fullmatch(name))
    return min((name for name in used if not _FIXED.fullmatch(name)), default=None)
