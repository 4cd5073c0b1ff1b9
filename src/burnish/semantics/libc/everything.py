"""Importing this registers every model. A replay needs only a few, and imports just those."""

from burnish.semantics.libc import (
    characters,
    heap,
    jumps,
    maths,
    numbers,
    printing,
    process,
    scanning,
    streams,
    strings,
)

__all__ = ["characters", "heap", "jumps", "maths", "numbers", "printing", "process", "scanning", "streams", "strings"]
