"""Importing this registers every model. A replay needs only a few, and imports just those."""

from burnish.semantics.interpreter.libc import (  # noqa: F401
    ctype,
    getopt,
    heap,
    maths,
    posix,
    printf,
    process,
    rand,
    scanf,
    setjmp,
    stdio,
    stdlib,
    strings,
    time,
)
