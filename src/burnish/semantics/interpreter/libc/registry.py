"""Importing this registers every model. A replay needs only a few, and imports just those."""

from burnish.semantics.interpreter.libc import (  # noqa: F401
    characters,
    clocks,
    descriptors,
    heap,
    jumps,
    maths,
    numbers,
    options,
    printing,
    process,
    randomness,
    scanning,
    streams,
    strings,
)
