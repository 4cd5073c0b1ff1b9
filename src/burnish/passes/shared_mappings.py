"""Finds the files that may map one page at two addresses, as a ring buffer without a seam does.

A run-time overlap test compares addresses as numbers, so it takes the two for different objects. C allows that: what
changes other than by a store to it must be `volatile` (C11 6.2.4, 6.7.3), and clang's vectoriser relies on it too. But
such programs work where clang happens not to, so a file that shows the mapping gets no further tests of that kind.
"""

import re

from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.values import ConstInt

_MMAP = ("mmap", "mmap64")
_ALWAYS_SHARED = ("shmat", "remap_file_pages", "vm_remap", "mach_vm_remap", "MapViewOfFileEx", "MapViewOfFile3")
#: The same on Linux, the BSDs and macOS.
_PROT_WRITE, _MAP_SHARED = 2, 1


def may_map_twice(module: Module) -> bool:
    """Whether the module makes a shared mapping that can be written."""
    if any(name in module.functions for name in _ALWAYS_SHARED):
        return True
    if not any(name in module.functions for name in _MMAP):
        return False
    callers = (each for each in module.definitions() if each.text is None or re.search(r"@mmap(64)?\(", each.text))
    calls = (call for each in callers for call in each.having(["call", "invoke"]) if call.callee in _MMAP)
    return any(_may_have(call, 2, _PROT_WRITE) and _may_have(call, 3, _MAP_SHARED) for call in calls)


def _may_have(call: Instruction, index: int, flag: int) -> bool:
    return all(not isinstance(each, ConstInt) or each.value & flag for each in call.arguments[index : index + 1])
