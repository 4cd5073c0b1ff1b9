"""Finds the functions in which clang has evaluated or rewritten a call of the maths library since the early snapshot.

Once it has unrolled a loop, LLVM computes `sinf(0.37f)` with its own library, and makes `exp2(3 * x)` of `pow(8, x)`.
The last bits then differ from those of the call, which a changed function keeps behind the barriers of `rounding`.
"""

from collections import Counter

from burnish.analysis.fp_environment import rounds
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Aggregate, Constant, Value
from burnish.passes.contraction import has_folded_constant
from burnish.passes.rounding import is_approximate, is_power
from burnish.semantics.operations import intrinsic_name

#: Every library gives the same bits for these.
_CORRECTLY_ROUNDED = ("fma", "fmuladd", "sqrt", "sqrtf", "sqrtl")


def may_have_replaced_call(before: Function, after: Function, lifted: str) -> bool:
    """By clang's pipeline, from `before` to `after`. `lifted` has the constants that may have come unchanged."""
    if not any(map(_is_approximation, before.having(["call"]))) or is_approximate(before):
        return False
    old, new = _powers(before), _powers(after)
    return bool(old - new or new.keys() - old.keys()) or has_folded_constant(before, after, lifted)


def _is_approximation(call: Instruction) -> bool:
    return rounds(call) and (intrinsic_name(call) or call.callee) not in _CORRECTLY_ROUNDED


def _powers(function: Function) -> Counter[tuple[frozenset[Value], ...]]:
    """The calls of `pow`, by their constant operands."""
    return Counter(tuple(map(_constants, call.arguments)) for call in function.having(["call"]) if is_power(call))


def _constants(value: Value) -> frozenset[Value]:
    members = value.members if isinstance(value, Aggregate) else [value]
    return frozenset(each for each in members if isinstance(each, Constant))
