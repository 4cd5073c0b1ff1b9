"""Ranking functions: bounds a loop's iterations by a counter that moves toward a limit without wrapping past it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from burnish.analysis.affine import Affine, affine_form
from burnish.analysis.cursors import start_of
from burnish.analysis.growth.arithmetic import Form, IntegerFacts, Number, Point, choices, least_step
from burnish.analysis.growth.conditions import Claim, Condition, LineCondition
from burnish.analysis.guards import Comparison, comparisons_in, comparisons_on
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import ConstInt, Value

_DEEPEST_EXPRESSION = 8
#: For each division, whether it is signed, and the least operand with which it halves.
_DIVISIONS = {"udiv": (False, 2), "sdiv": (True, 2), "lshr": (False, 1), "ashr": (True, 1)}


@dataclass(frozen=True)
class Rank:
    """On its conditions, the loop's header runs at most `distance + 2` times.

    If the rank `is_geometric`, the number of binary digits of the distance takes its place.
    """

    distance: Form
    is_geometric: bool = False
    conditions: tuple[Condition, ...] = ()


def find_rank(arithmetic: IntegerFacts, loop: Loop) -> Rank | None:
    """The best has a limit that the loop cannot change, and the fewest conditions."""

    def flaws(rank: Rank) -> tuple[bool, bool, int, bool, bool]:
        limits = [each.value for each in rank.distance.terms]
        may_change = any(map(loop.defines, _leaves(loop, limits)))
        assumes = any(isinstance(each, LineCondition) for each in rank.conditions)
        return may_change, assumes, len(rank.conditions), any(map(loop.defines, limits)), not rank.is_geometric

    return min(_Ranking(arithmetic, loop).ranks(), key=flaws, default=None)


class _Ranking:
    def __init__(self, arithmetic: IntegerFacts, loop: Loop) -> None:
        self._arithmetic, self._loop = arithmetic, loop

    def ranks(self) -> Iterator[Rank]:
        for test in comparisons_in(self._arithmetic.cfg, self._loop):
            if test.predicate == "ne":
                yield from self._until_equal(test)
            elif test.predicate != "eq":
                yield from list(self._while_less(test, assumes=False)) or self._while_less(test, assumes=True)

    def _while_less(self, test: Comparison, assumes: bool) -> Iterator[Rank]:
        assumed: list[Condition] | None = [] if assumes else None
        is_signed, left = test.predicate[0] == "s", test.left
        if isinstance(left, Instruction) and left.opcode == "mul" and left.operands[0] is left.operands[1]:
            if ("nsw" if is_signed else "nuw") not in left.flags:
                if assumed is None:
                    return
                claim = Claim.NO_SIGNED_WRAP if is_signed else Claim.NO_UNSIGNED_WRAP
                assumed.append(LineCondition(claim, position(left).line))
            left = left.operands[0]  # No integer exceeds its square.
        low, high = (self._read_side(Number(each, is_signed), test, assumed) for each in (left, test.right))
        yield from self._linear(high - low, assumed)
        if (counter := low.shifted_atom) and not low.constant:
            yield from self._doubling(counter, high, assumed)
        is_positive = not low.terms and low.constant >= test.predicate.endswith("e")
        if is_positive and not assumed and (counter := high.shifted_atom) and not high.constant:
            yield from self._halving(counter, is_positive=True)

    def _read_side(self, number: Number, test: Comparison, assumed: list[Condition] | None) -> Form:
        """A limit may wrap as it likes. Only the way from a counter to the test needs conditions."""
        has_counter = any(start_of(self._loop, each) for each in _leaves(self._loop, [number.value]))
        return self._arithmetic.read(number, test.block, assumed if has_counter else None)

    def _linear(self, slack: Form, assumed: list[Condition] | None) -> Iterator[Rank]:
        """`slack` is not negative while the loop goes on. Its counters must together shrink it in every iteration."""
        distance, fall, conditions = slack, 0.0, list(assumed or ())
        for number, factor in slack.terms.items():
            if start := self._start(number):
                own: list[Condition] = []
                read = partial(self._arithmetic.read, assumed=None if assumed is None else own)
                if (step := least_step(self._loop, number, -1 if factor > 0 else 1, read)) >= 0:
                    fall += step * abs(factor)
                    distance += (start - Affine({number: 1})) * factor
                    conditions += own
        if fall >= 1:
            yield Rank(distance, False, tuple(conditions))

    def _start(self, counter: Number) -> Form | None:
        entry = start_of(self._loop, counter.value)
        return self._arithmetic.read(Number(entry[0], counter.is_signed), entry[1]) if entry else None

    def _until_equal(self, test: Comparison) -> Iterator[Rank]:
        (source, outside), *other_exits = self._loop.exits
        on_leaving = comparisons_on(self._arithmetic.cfg, source, outside)
        is_only_way_out = not other_exits and test._replace(predicate="eq") in on_leaving
        for is_signed in (True, False):
            left, right = (self._arithmetic.read(Number(each, is_signed), test.block) for each in test[1:3])
            # A counter that cannot wrap, and has passed its limit, would leave no way out.
            for slack in (right - left, left - right) if is_only_way_out else ():
                yield from self._linear(slack, None)
            if right == Affine() and (counter := left.shifted_atom) and not left.constant:
                yield from self._halving(counter, is_positive=not counter.is_signed)
        bits = self._arithmetic.bits(test.left)
        left_value, right_value = test.left, test.right
        if isinstance(left_value, Instruction) and left_value.opcode in ("sext", "zext") and _is_zero(right_value):
            bits = self._arithmetic.bits(left_value.operands[0])
        slack = self._residue(right_value, bits, test.block) - self._residue(left_value, bits, test.block)
        yield from self._modular(slack, bits, test)

    def _modular(self, slack: Form, bits: int, test: Comparison) -> Iterator[Rank]:
        """The loop ends when `slack` is 0 modulo 2 ** bits. It is met if it falls evenly from a start above 0."""
        arithmetic, loop = self._arithmetic, self._loop
        first, change, conditions = slack, 0, list[Condition]()

        def residue(number: Number, at: Point) -> Form:
            is_wide = arithmetic.bits(number.value) >= bits
            return self._residue(number.value, bits, at) if is_wide else arithmetic.read(number, at)

        for number, factor in slack.terms.items():
            if not loop.defines(number.value):
                continue
            is_narrow = arithmetic.bits(number.value) < bits
            read = partial(arithmetic.read, assumed=conditions) if is_narrow else residue
            step, start = least_step(loop, number, 1, read), self._start(number)
            if start is None or step != -least_step(loop, number, -1, read):
                return
            change += int(step) * factor
            first += (start - Affine({number: 1})) * factor
        distance = first * (-1 if change > 0 else 1)
        if not change or any(each % change for each in (distance.constant, *distance.terms.values())):
            return
        if not distance.terms:
            steps = distance.constant // abs(change) % (1 << bits)
            yield Rank(Affine(constant=steps), False, tuple(conditions))
            return
        meets = LineCondition(Claim.MEETS_LIMIT, loop_position(loop).line)
        if (needed := arithmetic.require(distance, loop.header, meets)) is not None:
            yield Rank(distance, False, (*conditions, *needed))

    def _residue(self, value: Value, bits: int, at: Point, depth: int = 0) -> Form:
        """A form that equals the value modulo 2 ** bits, which is no more than its width."""
        arithmetic = self._arithmetic
        if isinstance(value, ConstInt):
            return arithmetic.read(Number(value, True), at)
        if not isinstance(value, Instruction) or depth > _DEEPEST_EXPRESSION:
            return arithmetic.read(arithmetic.declared(value), at)

        def part(operand: Value, is_signed: bool = True) -> Form:
            if arithmetic.bits(operand) < bits:
                return arithmetic.read(Number(operand, is_signed), at)
            return self._residue(operand, bits, at, depth + 1)

        if value.opcode in ("sext", "zext", "trunc", "ptrtoint"):
            return part(value.operands[0], value.opcode == "sext")
        form = affine_form(value)
        return form.substitute(part) if form else Affine({arithmetic.declared(value): 1})

    def _updates(self, counter: Number) -> list[tuple[Value, Point]]:
        """What the counter's next value may be, seen through the choices on the way."""

        def earlier(update: tuple[Value, Point]) -> list[tuple[Value, Point]]:
            return [] if update[0] in self._loop.header.phis else choices(self._loop, update[0])

        return [each for each in reachable(choices(self._loop, counter.value), earlier) if not earlier(each)]

    def _doubling(self, counter: Number, limit: Form, assumed: list[Condition] | None) -> Iterator[Rank]:
        start, conditions = self._start(counter), None if assumed is None else list(assumed)
        if start is None or not self._arithmetic.proves(start - 1, self._loop.header):
            return
        read = self._arithmetic.read
        forms = [read(Number(value, counter.is_signed), at, conditions) for value, at in self._updates(counter)]
        if forms and all(list(form.terms) == [counter] and form.terms[counter] > 1 > -form.constant for form in forms):
            yield Rank(limit, True, tuple(conditions or ()))

    def _halving(self, counter: Number, is_positive: bool) -> Iterator[Rank]:
        """A quotient lies between 0 and its dividend, so it fits the counter. Only `ashr` can stop short of 0."""

        def halves(value: Value, at: Point) -> bool:
            if isinstance(value, Instruction) and value.opcode == "trunc":
                value = value.operands[0]
            if not isinstance(value, Instruction) or value.opcode not in _DIVISIONS:
                return False
            (dividend, divisor), (is_signed, least) = value.operands, _DIVISIONS[value.opcode]
            is_of_counter = self._arithmetic.read(Number(dividend, is_signed), at) == Affine({counter: 1})
            is_large = isinstance(divisor, ConstInt) and divisor.signed >= least
            return is_of_counter and is_large and (is_positive or value.opcode != "ashr")

        start = self._start(counter)
        if start is not None and (updates := self._updates(counter)) and all(halves(*each) for each in updates):
            magnitude = Affine({each: abs(factor) for each, factor in start.terms.items()}, start.constant)
            yield Rank(magnitude, True)


def _leaves(loop: Loop, values: list[Value]) -> list[Value]:
    """The phis, loads, calls and outside values from which the loop computes these."""

    def operands(value: Value) -> list[Value]:
        is_computed = isinstance(value, Instruction) and value.opcode not in ("phi", "load", "call", "invoke")
        return value.operands if isinstance(value, Instruction) and is_computed and value.block in loop else []

    return [each for each in reachable(values, operands) if not operands(each)]


def _is_zero(value: Value) -> bool:
    return isinstance(value, ConstInt) and not value.value
