"""Tells which names belong to the C library, whether or not the table of library functions has a row for them."""

import ctypes.util
from functools import cache

from burnish.semantics.libcalls import LIBRARY_FUNCTIONS


def is_in_c_library(name: str) -> bool:
    """As the standards or this machine have it."""
    return name in LIBRARY_FUNCTIONS or hasattr(_c_library(), name)


@cache
def _c_library() -> ctypes.CDLL:
    """By way of the maths library, which needs it. The symbols of this process would include Python's libraries."""
    return ctypes.CDLL(ctypes.util.find_library("m"))
