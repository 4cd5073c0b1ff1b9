"""Notes that follow clang's diagnostics where the cause is something that the bundled clang lacks."""

import re

from burnish.toolchain.clang import users_clang

_MISSING_HEADER = re.compile(rb"'(omp\.h|omp-tools\.h|(?:sanitizer|fuzzer|xray|profile)/[\w.]+)' file not found")


def hint_for(diagnostics: bytes) -> bytes:
    """Empty if none applies."""
    missing = _MISSING_HEADER.search(diagnostics)
    if missing is None or users_clang():
        return b""
    return (
        b"burnish: note: <%s> belongs to a runtime library that the bundled clang lacks; "
        b"install clang 22 with its runtimes and name it in BURNISH_CLANG\n" % missing[1]
    )
