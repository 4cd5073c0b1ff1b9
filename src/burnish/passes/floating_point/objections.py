"""Finds the functions that LLVM may not optimise again, since pins and barriers would not keep their bits."""

import re
from collections.abc import Mapping, Sequence

from burnish.analysis.fp_environment import computes_on_floats, rounds
from burnish.ir.assembly import inline_assembly, module_assembly
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, IntType
from burnish.ir.values import InlineAsm
from burnish.passes.floating_point.clamps import may_clamp_to_other_zero
from burnish.passes.floating_point.negations import is_fused_on_arm, may_merge_a_negation
from burnish.passes.floating_point.operations import (
    Kind,
    floating_operands,
    is_approximate,
    kind_of,
    may_be_fused_or_not,
)
from burnish.passes.floating_point.signed_zeros import may_choose_a_zero, tie_winner
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

#: Each reads the exception flags, or sets the rounding mode or the mask of traps.
_ENVIRONMENT = (
    *("fesetround", "fetestexcept", "fegetexceptflag", "feenableexcept", "fegetenv", "fesetenv", "feupdateenv"),
    *("fesetmode", "_controlfp", "_controlfp_s", "_control87", "_statusfp", "llvm.set.rounding", "llvm.ppc.setrnd"),
)
#: The same in assembly and in the names of intrinsics and registers: for x86, Arm, RISC-V, PowerPC and MIPS.
_REGISTERS = re.compile(
    r"mxcsr|xsave|[fx]rstor|fld(cw|env)|fn?(stsw|stenv|save|init)|fpcr|fpsc?r"
    r"|f[rs]?csr|f[rs]?flags|fsrm|\bfrm\b|mtfs|mffs|c[ft]c1",
    re.IGNORECASE,
)
_REGISTER_ACCESSES = ("llvm.write_register.", "llvm.read_register.", "llvm.read_volatile_register.")
_X86 = re.compile(r"x86_64|i[3-6]86")
#: The pragmas that ask for vectors also allow the vectoriser to reorder a sum. A follow-up may hold one of them.
_FORCES_VECTORS = re.compile(r'"llvm\.loop\.(?:vectorize\.(?:enable", i1 true|width", i32 (?!1\b))|\w+\.followup)')


def objection(functions: Sequence[Function], module: Module) -> str | None:
    """To a change of a function, given with those that LLVM may inline into it."""
    code = [item for function in functions for item in function.instructions()]
    if any(map(_reads_sign_of_result, code)):
        return "the function uses the sign or bits of a result, which for a NaN depend on the code around it"
    strict = [function for function in functions if not is_approximate(function)]
    arithmetic = [item for function in strict for item in function.instructions() if computes_on_floats(item)]
    if arithmetic and _uses_environment(module):
        return "this file sets the rounding mode or watches floating-point exceptions, which LLVM takes no care of"
    if reason := next(filter(None, map(_unprotected, arithmetic)), None):
        return reason
    if arithmetic and any(_may_be_reordered(loop) for function in strict for loop in CFG.of(function).loops):
        return "a pragma lets LLVM reorder floating-point sums, whose bits then depend on the code around it"
    if {"sin", "cos"} <= set(map(intrinsic_name, arithmetic)):
        return "whether its sin and cos become one call of sincos, with other bits, depends on the code around them"
    return None


def linker_objection(functions: Sequence[Function], originals: Mapping[str, Function]) -> str | None:
    """One more under LTO. The linker may inline any callee, and fold it for the arguments of a peeled iteration."""

    def callees(caller: Function | None) -> list[Function | None]:
        """None stands for code that cannot be seen here."""
        calls = filter(_may_be_inlined, caller.instructions()) if caller else ()
        found = (originals.get(call.callee or "") for call in calls)
        return [each if each and each.is_definition and not each.is_interposable else None for each in found]

    reached: set[Function | None] = reachable(functions, callees)
    if any(each is None or _is_open_to_linker(each) for each in reached):
        return "the linker might fold a product, an fmin or a maths function in it or in a callee, and so change bits"
    return None


def codegen_objection(optimised: Sequence[Function]) -> str | None:
    """One more once LLVM is done, given clang's code and what would take its place."""
    if any(map(may_merge_a_negation, optimised)):
        return "on Arm, whether a negated sum of products gives 0 or -0 depends on the code around it"
    if any(map(may_clamp_to_other_zero, optimised)):
        return "on Arm, whether a clamp at zero gives 0 or -0 depends on the code around it"
    return None


def has_open_operation(function: Function) -> bool:
    """One for which the program has not left the result to the compiler."""
    calls = function.having(["call"])
    is_open = (kind_of(call) is Kind.FOLDABLE or may_be_fused_or_not(call) or may_choose_a_zero(call) for call in calls)
    return any(is_open) and not is_approximate(function)


def _is_open_to_linker(function: Function) -> bool:
    """It may also bring a negation to an explicit `fma`."""
    is_negatable = any(map(is_fused_on_arm, function.having(["call"]))) and not is_approximate(function)
    return is_negatable or has_open_operation(function)


def _may_be_inlined(item: Instruction) -> bool:
    if item.site is None or isinstance(item.operands[0], InlineAsm):
        return False
    return intrinsic_name(item) is None and library_function(item) is None


def _unprotected(item: Instruction) -> str | None:
    if kind_of(item) is Kind.UNKNOWN:
        return f"the result of {item.callee} may depend on the code around it"
    if may_choose_a_zero(item) and tie_winner(item) is None:
        return "whether its fmin or fmax gives 0 or -0 depends on the code around it"
    if rounds(item) and item.type.scalar in (HALF, BFLOAT) and item.opcode != "fptrunc":
        return "where arithmetic on 16-bit numbers is rounded depends on whether it is vectorised"
    if rounds(item) and item.type.scalar in (FLOAT, DOUBLE) and _has_only_x87(item.block.function):
        return "without SSE2, where a result is rounded depends on the code around it"
    return None


def _may_be_reordered(loop: Loop) -> bool:
    """Any of its arithmetic may yet become a sum: once an address is invariant, or a call is inlined."""
    if not any(_FORCES_VECTORS.search(each) for latch in loop.latches for each in loop.properties(latch)):
        return False
    return any(computes_on_floats(item) or _may_be_inlined(item) for item in loop.instructions())


def _has_only_x87(function: Function) -> bool:
    features = function.target_features
    return _X86.match(function.module.triple) is not None and "+x87" in features and "+sse2" not in features


def _reads_sign_of_result(item: Instruction) -> bool:
    """As `signbit(a + b)` does: LLVM may give a computed NaN either sign. What is only moved keeps its bits."""
    if intrinsic_name(item) != "copysign" and (item.opcode != "bitcast" or not isinstance(item.type.scalar, IntType)):
        return False
    parts = reachable(floating_operands(item)[-1:], floating_operands)
    sources = (each for each in parts if isinstance(each, Instruction))
    return any(rounds(each) and floating_operands(each) and "nnan" not in each.flags for each in sources)


def _uses_environment(module: Module) -> bool:
    """LLVM moves a negation through a product, and a vector divides in the lanes that a condition turns off."""
    if any(name in module.functions for name in _ENVIRONMENT):
        return True
    intrinsics = [name for name in module.functions if name.startswith("llvm.")]
    texts = [*intrinsics, *module_assembly(module), *inline_assembly(module)]
    if any(name.startswith(_REGISTER_ACCESSES) for name in intrinsics):
        texts += [node for _, node in module.metadata.definitions.mentioning('!{!"')]
    return any(map(_REGISTERS.search, texts))
