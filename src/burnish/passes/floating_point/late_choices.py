"""Compares the open operations of the early snapshot with those of clang's finished function.

A change to the snapshot leaves each of them to run time. But clang, once it has unrolled or vectorised a loop, may have
computed `sinf(0.37f)` with its own library, made `exp2(3 * x)` of `pow(8, x)`, or split the products from a sum.
Under LTO the linker may do so too, and there is nothing to compare with.
"""

import re
from collections import Counter
from typing import NamedTuple

from burnish.analysis.polyhedral.body import comparisons_on
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.printer import print_function
from burnish.ir.types import DOUBLE, Type, VectorType
from burnish.ir.values import Aggregate, Constant, Value, parse_float
from burnish.passes.floating_point.known_values import KnownValues
from burnish.passes.floating_point.operations import Kind, kind_of
from burnish.passes.floating_point.pinning import may_be_fused_or_not, may_choose_a_zero, tie_winner
from burnish.semantics.operations import intrinsic_name

_WITH_IN_ORDER_REDUCTIONS = ("aarch64", "arm64", "riscv")
_REDUCTIONS = ("llvm.vector.reduce.fadd.", "llvm.vp.reduce.fadd.")
#: LLVM writes a `float` as the double of the same value.
_CONSTANT = re.compile(r"\b(?:0x[0-9A-F]+|\d\.\d+e[-+]\d+)\b")
_FRACTION_BITS = 52
#: A result with no more significant bits than this, such as 7 or 0.375, counts as exact.
_SHORT = 12
_ABSORBING = ("fptosi", "fptoui", "bitcast", "fcmp", "call")


class _Form(NamedTuple):
    """What stays the same of an open operation when it is only copied or vectorised."""

    name: str | None
    type: Type
    #: For each operand, if LLVM may know enough of them to fold it.
    constants: tuple[frozenset[Value], ...]


def may_have_chosen(before: Function, after: Function) -> bool:
    """Whether clang's pipeline, from `before` to `after`, may have given an open operation another result."""
    if all(kind_of(call) is Kind.EXACT for call in before.having(["call"])):
        return False
    old, new = _OpenCalls(before), _OpenCalls(after)
    if old.forms != new.forms or _may_have_split_sum(before, after) or _may_have_reordered_extrema(before, after):
        return True
    # One copy of several may be gone, and LLVM keeps no record of what it folds.
    return old.may_fold and (
        not _peelings(after) <= _peelings(before)
        or not _long_significands(after) <= _long_significands(before)
        or (old.may_vanish() and old.by_loop() != new.by_loop())
    )


def linker_may_choose(function: Function) -> bool:
    """Whether LTO, with what it learns from other files, may give an open operation another result."""
    may_reorder = any(map(may_choose_a_zero, function.having(["call"]))) or _has_sum_to_split(function)
    return may_reorder or _OpenCalls(function, is_linked=True).may_fold


class _OpenCalls:
    """The calls of the maths library, and the products of which LLVM may know both factors."""

    def __init__(self, function: Function, is_linked: bool = False) -> None:
        self._known = KnownValues(CFG.of(function), barriers=False, is_linked=is_linked)
        self._calls: dict[Instruction, _Form] = {}
        for call in function.having(["call"]):
            places = self._known.known_arguments(call)
            has_known_product = may_be_fused_or_not(call) and places[:2] == [1, 2]
            if has_known_product or kind_of(call) in (Kind.FOLDABLE, Kind.UNKNOWN):
                self._calls[call] = _form(call, may_fold=bool(places))
        self.forms = set(self._calls.values())
        self.may_fold = any(each.constants for each in self.forms)

    def may_vanish(self) -> bool:
        """Whether unrolling may fold one and leave no constant to show for it, as in `(int)(99 * sin(i))`."""
        blocks = {call.block for call in self._calls if self._may_leave_no_trace(call)}
        return any(not blocks.isdisjoint(loop.blocks) and _has_fixed_count(loop) for loop in self._known.cfg.loops)

    def by_loop(self) -> Counter[tuple[_Form, Type, int]]:
        """How many loops have so many alike calls that may leave no trace. Unrolling or vectorising one changes it."""
        calls, loop_of = filter(self._may_leave_no_trace, self._calls), self._known.cfg.loop_of
        copies = Counter((self._calls[call], call.type, loop_of.get(call.block)) for call in calls)
        return Counter((form, type, count) for (form, type, _), count in copies.items())

    def _may_leave_no_trace(self, call: Instruction) -> bool:
        """A folded product shows as a long constant, unless that is converted, compared or passed on in turn."""
        if kind_of(call) is not Kind.CONTRACTION:
            return bool(self._calls[call].constants)
        users, known = self._known.users, self._known.values
        results = reachable([call], lambda value: users.get(value, []) if value in known else []) - {call}
        return any(item.opcode in _ABSORBING and kind_of(item) is not Kind.CONTRACTION for item in results)


def _has_fixed_count(loop: Loop) -> bool:
    """Or may have: the two sides of an exit's test are made of constants and of the same unknown values."""

    def inputs(value: Value) -> list[Value]:
        return value.operands if isinstance(value, Instruction) and value.opcode not in ("load", "call") else []

    def unknowns(side: Value) -> set[Value]:
        return {each for each in reachable([side], inputs) if not inputs(each) and not isinstance(each, Constant)}

    edges = ((source, target) for source, _ in loop.exits for target in source.successors if target in loop)
    tests = (test for source, target in edges for test in comparisons_on(source, target))
    return any(unknowns(test.operands[0]) == unknowns(test.operands[1]) for test in tests)


def _peelings(function: Function) -> Counter[str]:
    properties = (each for loop in CFG.of(function).loops for each in loop.properties(loop.latches[0]))
    return Counter(each for each in properties if "llvm.loop.peeled.count" in each)


def _form(call: Instruction, may_fold: bool = True) -> _Form:
    constants = tuple(map(_constants, call.arguments)) if may_fold else ()
    return _Form(intrinsic_name(call) or call.callee, call.type.scalar, constants)


def _constants(value: Value) -> frozenset[Value]:
    members = value.members if isinstance(value, Aggregate) else [value]
    return frozenset(each for each in members if isinstance(each, Constant))


def _long_significands(function: Function) -> set[int]:
    """Without trailing zeros, so that a constant is the same after an exact change of its sign, scale or type."""
    found = set()
    for constant in _CONSTANT.findall(print_function(function)):
        significand = 1 << _FRACTION_BITS | parse_float(DOUBLE, constant).bits % (1 << _FRACTION_BITS)
        found.add(significand // (significand & -significand))
    return {significand for significand in found if significand.bit_length() > _SHORT}


def _has_sum_to_split(function: Function) -> bool:
    """Only some targets vectorise a sum in order."""
    addends = (call.arguments[2] for call in function.having(["call"]) if may_be_fused_or_not(call))
    return function.module.triple.startswith(_WITH_IN_ORDER_REDUCTIONS) and "phi" in map(_opcode, addends)


def _may_have_split_sum(before: Function, after: Function) -> bool:
    """A sum of products in order is no longer fused, even where the vectoriser has only interleaved it."""
    reduces = any((call.callee or "").startswith(_REDUCTIONS) for call in after.having(["call"]))
    terms = (term for item in after.having(["fadd"]) for term in item.operands)
    return _has_sum_to_split(before) and (reduces or "fmul" in map(_opcode, terms))


def _may_have_reordered_extrema(before: Function, after: Function) -> bool:
    """The vectorisers swap the operands of `fmin` and `fmax`, and split a running one."""
    if not any(map(may_choose_a_zero, before.having(["call"]))):
        return False
    old, new = ([call for call in each.having(["call"]) if kind_of(call) is Kind.EXTREMUM] for each in (before, after))
    loops = filter(None, (CFG.of(after).loop_of.get(call.block) for call in new))
    is_split = any("isvectorized" in each for loop in loops for each in loop.properties(loop.latches[0]))
    is_wide = any(isinstance(call.type, VectorType) for call in new)
    return is_split or is_wide or _may_break_ties_differently(old, new)


def _may_break_ties_differently(old: list[Instruction], new: list[Instruction]) -> bool:
    """An unrolled copy may have the other winner. If some call had that already, only their numbers can show it."""
    before, after = (Counter((_form(call), tie_winner(call)) for call in calls) for calls in (old, new))
    winners = {(form.name, form.type, winner) for form, winner in before}
    if len(winners) > len({(name, type) for name, type, _ in winners}):
        return before != after
    return before.keys() != after.keys() or not before <= after


def _opcode(value: Value) -> str | None:
    return value.opcode if isinstance(value, Instruction) else None
