"""A test before a whole nest of whether any of its loops can be long enough to gain. Small sizes take the original.

Either way is right, so the test needs no proof, and it gives up, in favour of the new code, on what it cannot bound.
"""

from collections.abc import Iterable
from functools import partial, reduce

from burnish.analysis.induction import ExitTest, exit_tests, inductions
from burnish.errors import Unsupported
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import loop_obstacle
from burnish.ir.model import Argument, Instruction, ValueMap, instruction_count
from burnish.ir.types import I64, IntType
from burnish.ir.values import ConstInt, Value, const_int
from burnish.pass_manager import ArgumentBound
from burnish.passes.loop_nest.search import Choice
from burnish.semantics.operations import intrinsic_name

#: Out-of-order execution already overlaps the runs of an inner loop with fewer iterations.
LEAST_JAMMED_TRIPS = 24
_LARGEST_COPY = 400

#: A constant, under the key None, plus multiples of values that are computed before the nest.
_Sum = dict[Value | None, int]
#: A change gains only if each of these loops can have so many iterations.
LeastTrips = list[tuple[Loop, int]]


def extent(cfg: CFG, choice: Choice) -> Loop:
    """The outermost loop around the choice that is worth a second copy."""
    loop = choice.outer.nest.loop if choice.outer else choice.loop
    while (
        loop.parent and instruction_count(loop.parent.blocks) <= _LARGEST_COPY and not loop_obstacle(cfg, loop.parent)
    ):
        if any(item.site and item.block not in loop and not item.callee for item in loop.parent.instructions()):
            break
        loop = loop.parent
    return loop


def least_trips(choice: Choice, chosen: Loop) -> LeastTrips:
    """`chosen` is the choice's loop in the current function."""
    plan = choice.plans[-1]
    least = [(chosen, choice.least_trips)]
    if not plan.vectorised and chosen.children:
        # The rows of a triangle are half as long, and the lanes cannot share their ends.
        least.append((chosen.children[0], LEAST_JAMMED_TRIPS * (2 if plan.schedule.split_loop else 1)))
    return least


class SizeTest:
    def __init__(self, cfg: CFG, nest: Loop | None, changes: Iterable[LeastTrips]) -> None:
        """Without a `nest`, the test is for the function's entry."""
        self._cfg, self._nest = cfg, nest
        #: For each change, the sums that must all be at least 0.
        self._needs = list(map(self._needs_of, changes))

    @property
    def can_fail(self) -> bool:
        return all(self._needs) and not (self._nest and loop_obstacle(self._cfg, self._nest))

    def covers(self, other: "SizeTest") -> bool:
        """Whether it has found a bound for every loop for which the other has."""
        return list(map(len, self._needs)) == list(map(len, other._needs))

    def on_arguments(self) -> tuple[tuple[ArgumentBound, ...], ...]:
        index: dict[Value | None, int] = {each: at for at, each in enumerate(self._cfg.function.arguments)}

        def bound(total: _Sum) -> ArgumentBound:
            factors = tuple((index[value], factor) for value, factor in total.items() if value is not None)
            return ArgumentBound(factors, -total.get(None, 0))

        return tuple(tuple(dict.fromkeys(map(bound, sums))) for sums in self._needs)

    def write(self, builder: Builder, value_map: ValueMap) -> Value:
        def holds(total: _Sum) -> Value:
            result: Value = const_int(I64, total.get(None, 0))
            for value, factor in total.items():
                if value is not None:
                    word = value_map.value(value)
                    word = word if word.type is I64 else builder.cast("sext", word, I64)
                    result = builder.binary("add", builder.binary("mul", word, factor), result)
            return builder.icmp("sge", result, 0)

        tests = [reduce(partial(builder.binary, "and"), map(holds, sums)) for sums in self._needs]
        return builder.freeze(reduce(partial(builder.binary, "or"), tests))

    def _needs_of(self, least: LeastTrips) -> list[_Sum]:
        needs = []
        for loop, trips in least:
            try:
                need = _plus(self._most_trips(loop), {None: -trips})
            except Unsupported:
                continue
            if need.keys() - {None}:
                needs.append(need)
            elif need.get(None, 0) < 0:
                raise Unsupported("too few iterations")
        return needs

    def _most_trips(self, loop: Loop) -> _Sum:
        test = self._test(loop)
        sign = test.counter.stride or 0
        distance = _plus(self._greatest(test.bound, sign), self._greatest(test.counter.start, -sign))
        return _plus(distance, {None: 1 - sign * test.offset})

    def _test(self, loop: Loop) -> ExitTest:
        for test in exit_tests(self._cfg, loop, truncated=True):
            if test.counter.stride in (1, -1):
                return test
        raise Unsupported("a loop that does not count by one")

    def _greatest(self, value: Value, sign: int) -> _Sum:
        """Of `sign * value`, give or take one."""
        if isinstance(value, ConstInt):
            return {None: sign * value.signed}
        if not isinstance(value.type, IntType) or value.type.bits > I64.bits:
            raise Unsupported("a bound that is no word")
        if isinstance(value, Argument) or (self._nest and not self._nest.defines(value)):
            return {value: sign}
        if not isinstance(value, Instruction):
            raise Unsupported("a bound that is no argument")
        operands, loop = value.operands, self._cfg.loop_of.get(value.block)
        if intrinsic_name(value) in ("smax", "umax") and isinstance(value.arguments[1], ConstInt):
            return self._greatest(value.arguments[0], sign)
        if value.opcode in ("sext", "zext", "trunc"):
            return self._greatest(operands[0], sign)
        if value.opcode in ("add", "sub"):
            return _plus(
                self._greatest(operands[0], sign), self._greatest(operands[1], sign if value.opcode == "add" else -sign)
            )
        counter = inductions(loop).get(value) if loop else None
        if loop is None or counter is None or counter.stride not in (1, -1):
            raise Unsupported("a bound that is not affine")
        start = self._greatest(counter.start, sign)
        return _plus(start, self._most_trips(loop)) if counter.stride == sign else start


def _plus(first: _Sum, second: _Sum) -> _Sum:
    total = {term: first.get(term, 0) + second.get(term, 0) for term in (*first, *second)}
    return {term: factor for term, factor in total.items() if factor}
