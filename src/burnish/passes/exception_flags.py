"""Finds the functions whose floating-point exceptions the program watches, by their flags or by traps.

LLVM takes arithmetic to have no effect. A vector therefore divides in the lanes that a condition turns off, and
compares a NaN with an instruction that signals. `#pragma STDC FENV_ACCESS` forbids that, but few programs have it.
"""

from collections.abc import Sequence

from burnish.analysis.fp_environment import computes_on_floats
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.passes.rounding import is_approximate

_WATCHERS = (
    *("fetestexcept", "fegetexceptflag", "feenableexcept", "fesetenv", "feupdateenv"),
    *("llvm.x86.sse.stmxcsr", "llvm.aarch64.get.fpsr"),
)


def flags_objection(functions: Sequence[Function], module: Module) -> str | None:
    """To a change of the first, into which LLVM may inline the others."""
    if not any(name in module.functions for name in _WATCHERS) or is_approximate(functions[0]):
        return None
    if any(computes_on_floats(item) for function in functions for item in function.instructions()):
        return "this file tests or traps floating-point exceptions, and the function might then raise others"
    return None
