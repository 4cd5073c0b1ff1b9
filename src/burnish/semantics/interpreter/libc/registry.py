"""Importing this registers every model. A replay needs only a few, and imports just those."""

from burnish.semantics.interpreter.libc import (  # noqa: F401
    ctype,
    getopt,
    heap,
    maths,
    mman,
    posix,
    printf,
    process,
    rand,
    scanf,
    setjmp,
    signals,
    stdio,
    stdlib,
    strings,
    time,
)
