"""Compares the open operations of the early snapshot with those of clang's finished function.

A change to the snapshot leaves each of them to run time. But clang, once it has unrolled or vectorised a loop, may have
computed `sinf(0.37f)` with its own library, made `exp2(3 * x)` of `pow(8, x)`, or split the products from a sum.

LLVM keeps no record of what it folds, and a fold need leave no trace: `10 * 0.1` is 1. So an operation that it could
fold must be seen to run as often as before. Under LTO the linker may fold it too, and there is nothing to compare with.
"""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from math import prod
from typing import NamedTuple

from burnish.analysis.induction import exit_tests, inductions, trip_bound
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Function, Instruction, is_instruction
from burnish.ir.types import Type, VectorType
from burnish.ir.values import Aggregate, Constant, Value
from burnish.passes.floating_point.exact_products import ExactProducts
from burnish.passes.floating_point.known_values import KnownValues
from burnish.passes.floating_point.operations import Kind, kind_of
from burnish.passes.floating_point.pinning import is_fused, may_be_fused_or_not, may_choose_a_zero, tie_winner
from burnish.semantics.operations import intrinsic_name

_WITH_IN_ORDER_REDUCTIONS = ("aarch64", "arm64", "riscv")
_REDUCTIONS = ("llvm.vector.reduce.fadd.", "llvm.vp.reduce.fadd.")
_VECTORISED = "llvm.loop.isvectorized"
#: The properties that LLVM gives a loop of which it has made copies.
_COPIED = (_VECTORISED, "llvm.loop.peeled.count", "llvm.loop.unroll.disable")


class _Form(NamedTuple):
    """What stays the same of an open operation when it is only copied or vectorised."""

    name: str | None
    type: Type
    #: For each operand.
    constants: tuple[frozenset[Value], ...]


class _Shape(NamedTuple):
    """What changes of a loop when it is unrolled, peeled or vectorised."""

    strides: frozenset[int | None]
    #: With their values, so that a second peeling shows.
    marks: frozenset[str]

    @property
    def is_vectorised(self) -> bool:
        return any(_VECTORISED in each for each in self.marks)


@dataclass(frozen=True)
class _Workload:
    """How often one loop runs the operations of a form."""

    form: _Form
    #: In all, for each iteration of the uncounted loops around them.
    runs: int
    uncounted: tuple[_Shape, ...]
    #: Whether the loop is the scalar version of a vectorised one.
    is_remainder: bool
    #: For each step of one in the loop's counter.
    rate: Fraction = field(compare=False)


def may_have_chosen(before: Function, after: Function) -> bool:
    """Whether clang's pipeline, from `before` to `after`, may have given an open operation another result."""
    if all(kind_of(call) is Kind.EXACT for call in before.having(["call"])):
        return False
    tests = (_may_have_folded, _may_have_split_sum, _may_have_reordered_extrema)
    return any(test(before, after) for test in tests)


def linker_may_choose(function: Function) -> bool:
    """Whether LTO, with what it learns from other files, may give an open operation another result."""
    calls, known = list(function.having(["call"])), KnownValues(CFG.of(function), barriers=False, is_linked=True)
    return _has_sum_to_split(function) or any(may_choose_a_zero(call) or _may_fold(call, known) for call in calls)


def _may_have_folded(before: Function, after: Function) -> bool:
    if _maths_calls(before) != _maths_calls(after):
        return True
    old = _workloads(before)
    new = _workloads(after) if old else []
    forms, rates = {each.form for each in old}, {(each.form, each.rate) for each in old}
    # A loop may now have several versions. One must do all that it did, and so must any but a scalar remainder.
    others = (each for each in new if each.form in forms and each not in old)
    is_kept = Counter(old) <= Counter(new)
    return not is_kept or any(not each.is_remainder or (each.form, each.rate) not in rates for each in others)


def _maths_calls(function: Function) -> set[tuple[str | None, Type]]:
    return {_form(call)[:2] for call in function.having(["call"]) if kind_of(call) in (Kind.FOLDABLE, Kind.UNKNOWN)}


def _workloads(function: Function) -> list[_Workload]:
    """Of the forms that may fold in each loop. All their calls count, since unrolling can hide that a copy might."""
    cfg = CFG.of(function)
    groups: dict[tuple[Loop | None, _Form], list[Instruction]] = {
        (cfg.loop_of.get(call.block), _form(call)): [] for call in _foldable_to_other_bits(cfg)
    }
    for call in function.having(["call"]):
        groups.get((cfg.loop_of.get(call.block), _form(call)), []).append(call)
    return [_workload(cfg, calls) for calls in groups.values()]


def _workload(cfg: CFG, calls: list[Instruction]) -> _Workload:
    lanes = {call: call.type.count if isinstance(call.type, VectorType) else 1 for call in calls}
    loops = [loop for loop in cfg.loops if calls[0].block in loop]
    innermost = _shape(loops[-1]) if loops else _Shape(frozenset(), frozenset())
    step = max((abs(stride) for stride in innermost.strides if stride), default=1)
    return _Workload(
        _form(calls[0]),
        runs=sum(lanes[call] * prod(_runs(cfg, loop, call.block) for loop in loops) for call in calls),
        uncounted=tuple(_shape(loop) for loop in loops if not trip_bound(cfg, loop)),
        is_remainder=max(lanes.values()) == 1 and innermost.is_vectorised,
        rate=Fraction(sum(lanes.values()), step),
    )


def _runs(cfg: CFG, loop: Loop, block: Block) -> int:
    """Of a block in a counted loop, or else 1. An unrolled loop may have its exit in the middle."""
    counts = {test.branch.block: test.runs for test in exit_tests(cfg, loop) if test.runs}
    earlier = {each for each in counts if each is not block and cfg.dominators.dominates(each, block)}
    return min((runs - (each in earlier) for each, runs in counts.items()), default=1)


def _foldable_to_other_bits(cfg: CFG) -> list[Instruction]:
    """LLVM rounds a product that it folds, as a processor without FMA does, unless it knows the addend too."""
    known = KnownValues(cfg, barriers=False)
    exact = ExactProducts(known)

    def is_harmless(product: Instruction) -> bool:
        return product in exact or (is_fused(product) is False and not known.may_know(product.arguments[2], product))

    calls = (call for call in cfg.function.having(["call"]) if _may_fold(call, known))
    return [call for call in calls if not (may_be_fused_or_not(call) and is_harmless(call))]


def _may_fold(call: Instruction, known: KnownValues) -> bool:
    """A call of the maths library of which LLVM may know an operand, or a product of which it may know both factors."""
    if may_be_fused_or_not(call):
        return known.known_arguments(call)[:2] == [1, 2]
    return kind_of(call) in (Kind.FOLDABLE, Kind.UNKNOWN) and bool(known.known_arguments(call))


def _shape(loop: Loop) -> _Shape:
    marks = (each for each in loop.properties(loop.latches[0]) if any(name in each for name in _COPIED))
    strides = frozenset(each.stride for each in inductions(loop).values())
    return _Shape(strides, frozenset(marks))


def _form(call: Instruction) -> _Form:
    return _Form(intrinsic_name(call) or call.callee, call.type.scalar, tuple(map(_constants, call.arguments)))


def _constants(value: Value) -> frozenset[Value]:
    members = value.members if isinstance(value, Aggregate) else [value]
    return frozenset(each for each in members if isinstance(each, Constant))


def _has_sum_to_split(function: Function) -> bool:
    """Only some targets vectorise a sum in order."""
    addends = (call.arguments[2] for call in function.having(["call"]) if may_be_fused_or_not(call))
    is_sum = (is_instruction(each, "phi") for each in addends)
    return function.module.triple.startswith(_WITH_IN_ORDER_REDUCTIONS) and any(is_sum)


def _may_have_split_sum(before: Function, after: Function) -> bool:
    """A sum of products in order is no longer fused, even where the vectoriser has only interleaved it."""
    reduces = any((call.callee or "").startswith(_REDUCTIONS) for call in after.having(["call"]))
    terms = (term for item in after.having(["fadd"]) for term in item.operands)
    return _has_sum_to_split(before) and (reduces or any(is_instruction(each, "fmul") for each in terms))


def _may_have_reordered_extrema(before: Function, after: Function) -> bool:
    """The vectorisers swap the operands of `fmin` and `fmax`, and split a running one."""
    if not any(map(may_choose_a_zero, before.having(["call"]))):
        return False
    old, new = ([call for call in each.having(["call"]) if kind_of(call) is Kind.EXTREMUM] for each in (before, after))
    loops = filter(None, (CFG.of(after).loop_of.get(call.block) for call in new))
    is_split = any(_shape(loop).is_vectorised for loop in loops)
    is_wide = any(isinstance(call.type, VectorType) for call in new)
    return is_split or is_wide or _may_break_ties_differently(old, new)


def _may_break_ties_differently(old: list[Instruction], new: list[Instruction]) -> bool:
    """An unrolled copy may have the other winner. If some call had that already, only their numbers can show it."""
    before, after = (Counter((_form(call), tie_winner(call)) for call in calls) for calls in (old, new))
    winners = {(form.name, form.type, winner) for form, winner in before}
    if len(winners) > len({(name, type) for name, type, _ in winners}):
        return before != after
    return before.keys() != after.keys() or not before <= after
