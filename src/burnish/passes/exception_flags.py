"""Finds the functions whose floating-point exceptions the program watches, by their flags or by traps.

LLVM takes arithmetic to have no effect. A vector therefore divides in the lanes that a condition turns off, and
compares a NaN with an instruction that signals. `#pragma STDC FENV_ACCESS` forbids that, but few programs have it.
"""

import re
from collections.abc import Sequence

from burnish.analysis.fp_environment import computes_on_floats
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.values import InlineAsm
from burnish.passes.rounding import is_approximate

#: Each reads the flags, or writes the control register, which holds the mask of traps and the rounding mode.
_WATCHERS = (
    *("fetestexcept", "fegetexceptflag", "feenableexcept", "fesetenv", "feupdateenv", "fesetmode"),
    *("llvm.x86.sse.stmxcsr", "llvm.x86.sse.ldmxcsr", "llvm.aarch64.get.fpsr", "llvm.aarch64.set.fpcr"),
    *("llvm.arm.get.fpscr", "llvm.arm.set.fpscr"),
)
#: The same in assembly, for x86, Arm and RISC-V.
_REGISTERS = re.compile(r"mxcsr|fldcw|fn?stsw|fpcr|fpsc?r|f[rs]?csr|f[rs]?flags|fsrm", re.IGNORECASE)


def flags_objection(functions: Sequence[Function], module: Module) -> str | None:
    """To a change of the first, into which LLVM may inline the others."""
    if not _may_watch(module) or is_approximate(functions[0]):
        return None
    if any(computes_on_floats(item) for function in functions for item in function.instructions()):
        return "this file tests or traps floating-point exceptions, and the function might then raise others"
    return None


def _may_watch(module: Module) -> bool:
    if any(name in module.functions for name in _WATCHERS):
        return True
    callers = (each for each in module.definitions() if each.text is None or " asm " in each.text)
    callees = (call.operands[0] for each in callers for call in each.having(["call"]))
    return any(isinstance(each, InlineAsm) and _REGISTERS.search(str(each)) for each in callees)
