"""Reads machine integers as affine forms over mathematical ones, where it can show that nothing wraps.

    if (n > 0) m = n - 1;       unsigned m is n - 1, since the guard gives n - 1 >= 0
    m = n - 1;                  unsigned m is n - 1 on the condition n >= 1

An inequality is proved by a few steps of Fourier-Motzkin elimination, with the comparisons that dominate it, the ranges
of types, and the start values of counters that move only one way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from burnish.analysis.affine import Affine, affine_form
from burnish.analysis.cursors import start_of
from burnish.analysis.growth.conditions import Claim, Condition, LineCondition, inequality
from burnish.analysis.growth.polynomial import Quantity
from burnish.analysis.growth.signedness import Signedness
from burnish.analysis.guards import Comparison, comparisons_on
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.debuginfo import position
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import IntType, PointerType
from burnish.ir.values import ConstInt, Value, Zero

#: Limits on the work for one value. Each only loses precision.
_DEEPEST_EXPRESSION = 8
_MOST_FACTS = 32
_MOST_ELIMINATIONS = 40


class Number(NamedTuple):
    """The mathematical integer that a value's bits stand for, read as signed or as unsigned."""

    value: Value
    is_signed: bool


Form = Affine[Number]
#: Where a value is used: in a block, or on an edge into a phi.
Point = Block | Edge
Reader = Callable[[Number, Point], Form]


class IntegerFacts:
    def __init__(self, cfg: CFG, signedness: Signedness) -> None:
        self.cfg, self.signedness = cfg, signedness
        self._facts: dict[Point, tuple[Form, ...]] = {}
        self._forms: dict[tuple[Number, Point, bool], Form] = {}
        self._counter_facts: dict[Number, list[Form]] = {}
        #: Off while facts are being found, so that none rests on itself.
        self._uses_counters = True

    def bits(self, value: Value) -> int:
        return self.cfg.function.module.layout.bits(value.type)

    def declared(self, value: Value) -> Number:
        return Number(value, not self.signedness.is_unsigned(value))

    def read(self, number: Number, at: Point, assumed: list[Condition] | None = None, depth: int = 0) -> Form:
        """A form that equals the number. With `assumed`, it may rest on conditions, which are added to that list."""
        value, is_signed = number
        if isinstance(value, ConstInt | Zero):
            return Affine(constant=0 if isinstance(value, Zero) else value.signed if is_signed else value.value)
        if not isinstance(value, Instruction) or depth > _DEEPEST_EXPRESSION:
            return Affine({number: 1})
        if assumed is not None:
            return self._read_assuming(value, is_signed, at, assumed, depth)
        key = number, at, self._uses_counters
        if key not in self._forms:
            forms = self._congruent(value, is_signed, lambda each: self.read(each, at, None, depth + 1))
            exact = (form for form, is_exact in forms if is_exact or self._fits(form, number, at))
            self._forms[key] = next(exact, Affine({number: 1}))
        return self._forms[key]

    def _read_assuming(
        self, value: Instruction, is_signed: bool, at: Point, assumed: list[Condition], depth: int
    ) -> Form:
        number, conditions = Number(value, is_signed), list[Condition]()
        if Affine({number: 1}) != (exact := self.read(number, at, None, depth)):
            return exact.substitute(lambda each: self.read(each, at, assumed, depth + 1))
        forms = list(self._congruent(value, is_signed, lambda each: self.read(each, at, conditions, depth + 1)))
        if not forms:
            return exact
        form, is_exact = forms[-1]
        for goal in () if is_exact else self._range_goals(form, number):
            if (needed := self.require(goal, at, _no_wrap(value, is_signed))) is None:
                return exact
            conditions += needed
        assumed += conditions
        return form

    def _congruent(
        self, value: Instruction, is_signed: bool, read: Callable[[Number], Form]
    ) -> Iterator[tuple[Form, bool]]:
        """Forms that equal the value modulo 2 ** bits, each with whether it is sure to equal the number."""
        opcode, operands = value.opcode, value.operands
        if not isinstance(value.type, IntType | PointerType):
            return
        if opcode in ("sext", "zext"):
            yield read(Number(operands[0], opcode == "sext")), is_signed or opcode == "zext"
        elif opcode == "trunc":
            yield read(Number(operands[0], is_signed)), False
        elif opcode == "ptrtoint":
            yield read(Number(operands[0], False)), not is_signed and self.bits(value) >= self.bits(operands[0])
        elif (form := affine_form(value)) is None:
            return
        elif opcode == "getelementptr":
            is_exact = not is_signed and not value.flags.isdisjoint(["inbounds", "nusw"])
            yield form.substitute(lambda each: read(Number(each, each is not operands[0]))), is_exact
        elif opcode == "sub" and value.name.startswith("sub.ptr."):
            # C subtracts only pointers into one array, and their distance must fit.
            yield form.substitute(lambda each: read(Number(each, False))), is_signed
        else:
            has_flag = "nsw" in value.flags if is_signed else "nuw" in value.flags and not _has_negative(value)
            yield form.substitute(lambda each: read(Number(each, is_signed))), has_flag
            if "nsw" in value.flags and not is_signed:
                yield form.substitute(lambda each: read(Number(each, True))), False

    def _range_goals(self, form: Form, number: Number) -> tuple[Form, Form]:
        low, high = self._type_range(number)
        return form - low, -form + high

    def _fits(self, form: Form, number: Number, at: Point) -> bool:
        return all(self.proves(goal, at) for goal in self._range_goals(form, number))

    def proves(self, goal: Form, at: Point) -> bool:
        """That the form is not negative."""
        return any(self._least(each) >= 0 for each in self._sufficient(goal, at))

    def require(self, goal: Form, at: Point, otherwise: LineCondition | None) -> list[Condition] | None:
        """The conditions on which the form is not negative: none, some on parameters, or else `otherwise`."""
        if self.proves(goal, at):
            return []
        if self.proves(-goal - 1, at):
            return None
        for form in self._sufficient(goal, at):
            if _is_of_parameters(form) and (conditions := self._on_parameters(form, at)) is not None:
                return conditions
        assumed: list[Condition] = []
        form = (
            goal.substitute(lambda each: self.read(each, at, assumed)) if _has_arithmetic_on_parameters(goal) else goal
        )
        if _is_of_parameters(form) and (conditions := self._on_parameters(form, at)) is not None:
            return assumed + conditions
        return [otherwise] if otherwise else None

    def _on_parameters(self, goal: Form, at: Point) -> list[Condition] | None:
        """A parameter that is read against its declaration must be in the range that both readings share."""
        misread = [each for each in goal.terms if each != self.declared(each.value)]
        goals = [each for number in misread for each in self._range_goals(self._as_declared(number), number)]
        goals = [each for each in (*goals, goal.substitute(self._as_declared)) if not self.proves(each, at)]
        if any(self._least(-each) > 0 for each in goals):
            return None
        return [inequality(each.substitute(lambda number: Affine({self.parameter(number.value): 1}))) for each in goals]

    def _as_declared(self, number: Number) -> Form:
        return Affine({self.declared(number.value): 1})

    def parameter(self, argument: Value) -> Quantity:
        assert isinstance(argument, Argument)
        return Quantity(self.cfg.function.arguments.index(argument), self.signedness.name(argument))

    def _sufficient(self, goal: Form, at: Point) -> Iterator[Form]:
        """The goal, and forms that are left of it when facts are subtracted: if one is not negative, nor is it."""

        def eliminations() -> Iterator[Form]:
            yield goal
            pending = [goal]
            for form in pending:
                for number, factor in form.terms.items():
                    for fact in (*reversed(self._facts_at(at)), *self._facts_of_counter(number)):
                        if (own := fact.terms.get(number, 0)) * factor > 0:
                            pending.append(form * abs(own) - fact * abs(factor))
                            yield pending[-1]

        return islice(eliminations(), _MOST_ELIMINATIONS)

    def _least(self, form: Form) -> int:
        return form.constant + sum(factor * self._range(each)[factor < 0] for each, factor in form.terms.items())

    def _type_range(self, number: Number) -> tuple[int, int]:
        size = 1 << self.bits(number.value)
        return (-size // 2, size // 2 - 1) if number.is_signed else (0, size - 1)

    def _range(self, number: Number) -> tuple[int, int]:
        value = number.value
        if isinstance(value, Instruction) and len(value.operands) == 2 and isinstance(value.operands[1], ConstInt):
            operand, largest = value.operands[1].signed, (1 << self.bits(value)) - 1
            if operand > 0 and value.opcode in ("and", "urem"):
                return 0, operand - (value.opcode == "urem")
            if operand > 0 and value.opcode == "lshr":
                return 0, largest >> operand
            if operand > 1 and value.opcode == "udiv":
                return 0, largest // operand
        return self._type_range(number)

    def _facts_at(self, at: Point) -> tuple[Form, ...]:
        """Forms that are not negative there, the nearest last."""
        if at not in self._facts:
            used_counters, self._uses_counters = self._uses_counters, False
            if isinstance(at, Block):
                self._find_facts(at)
            else:
                self._facts[at] = self._facts_on(*at)
            self._uses_counters = used_counters
        return self._facts[at]

    def _find_facts(self, target: Block) -> None:
        """From the top down, since a guard is read with the facts that dominate it."""
        missing = []
        for block in self.cfg.dominators.ancestors(target):
            if block in self._facts:
                break
            missing.append(block)
        for block in reversed(missing):
            sources, parent = self.cfg.predecessors[block], self.cfg.dominators.parent.get(block)
            self._facts[block] = self._facts[parent] if parent and parent is not block else ()
            if len(sources) == 1:
                self._facts[block] = self._facts_on(sources[0], block)

    def _facts_on(self, source: Block, target: Block) -> tuple[Form, ...]:
        own = (fact for each in comparisons_on(self.cfg, source, target) for fact in self._facts_of(each))
        return (*self._facts_at(source), *own)[-_MOST_FACTS:]

    def _facts_of(self, comparison: Comparison) -> Iterator[Form]:
        predicate, left, right, block = comparison
        if not isinstance(left.type, IntType | PointerType):
            return
        for is_signed in (True, False) if predicate in ("eq", "ne") else (predicate[0] == "s",):
            low, high = (self.read(Number(each, is_signed), block) for each in (left, right))
            if predicate == "eq":
                yield from (high - low, low - high)
            elif predicate != "ne":
                yield high - low - predicate.endswith("t")
            else:
                yield from (each - 1 for each in (high - low, low - high) if self.proves(each, block))

    def _facts_of_counter(self, counter: Number) -> list[Form]:
        phi = counter.value
        loop = self.cfg.loop_of.get(phi.block) if isinstance(phi, Instruction) and self._uses_counters else None
        if loop is None or (entry := start_of(loop, phi)) is None:
            return []
        if counter not in self._counter_facts:
            self._uses_counters = False
            moved = Affine({counter: 1}) - self.read(Number(entry[0], counter.is_signed), entry[1])
            rises, falls = (least_step(loop, counter, sign, self.read) >= 0 for sign in (1, -1))
            self._counter_facts[counter] = [moved] * rises + [-moved] * falls
            self._uses_counters = True
        return self._counter_facts[counter]


def is_decrement(instruction: Instruction) -> bool:
    """Clang writes `x--` as an addition of -1, as it does `x + 0xffffffff`, but only names the second `add`."""
    step = instruction.operands[1] if instruction.opcode == "add" else None
    return isinstance(step, ConstInt) and step.signed == -1 and not instruction.name.startswith("add")


def _is_of_parameters(form: Form) -> bool:
    return bool(form.terms) and all(isinstance(each.value, Argument) for each in form.terms)


def _has_arithmetic_on_parameters(form: Form) -> bool:
    """Each atom is a parameter, or one instruction on parameters and constants."""
    operands = (each.value.operands if isinstance(each.value, Instruction) else [each.value] for each in form.terms)
    return all(isinstance(value, Argument | ConstInt) for group in operands for value in group)


def _has_negative(instruction: Instruction) -> bool:
    return any(isinstance(operand, ConstInt) and operand.signed < 0 for operand in instruction.operands)


def _no_wrap(value: Instruction, is_signed: bool) -> LineCondition | None:
    """None where the form does not mirror the source, as when a large unsigned constant is taken as negative."""
    if value.opcode == "sext" or "nsw" in value.flags or value.name.startswith("sub.ptr."):
        claim = Claim.NOT_NEGATIVE
    elif value.opcode in ("trunc", "ptrtoint"):
        claim = Claim.NOT_TRUNCATED
    elif is_signed:
        claim = Claim.NO_SIGNED_WRAP
    elif _has_negative(value) and not is_decrement(value):
        return None
    else:
        claim = Claim.NO_UNSIGNED_WRAP
    return LineCondition(claim, position(value).line)


def choices(loop: Loop, value: Value) -> list[tuple[Value, Point]]:
    """What a phi or select of the loop may take within the loop, and where."""
    if not isinstance(value, Instruction) or value.block not in loop:
        return []
    if value.opcode == "select":
        return [(operand, value.block) for operand in value.operands[1:]]
    pairs = zip(value.operands, value.targets, strict=True) if value.opcode == "phi" else ()
    return [(operand, (source, value.block)) for operand, source in pairs if source in loop]


def least_step(loop: Loop, counter: Number, direction: int, read: Reader) -> float:
    """The least that one iteration moves the counter in `direction`, by shortest paths through its updates."""
    moves: dict[Number, list[tuple[Number, int]]] = {}
    pending = [counter]
    while pending:
        number = pending.pop()
        if number in moves:
            continue
        sources = choices(loop, number.value)
        if not sources or (number != counter and number.value in loop.header.phis):
            return -math.inf
        moves[number] = []
        for value, at in sources:
            form = read(Number(value, number.is_signed), at)
            if form.shifted_atom is None:
                return -math.inf
            moves[number].append((form.shifted_atom, form.constant * direction))
            pending.append(form.shifted_atom)
    steps = moves.pop(counter)
    least = dict.fromkeys(moves, math.inf) | {counter: 0}
    for _ in range(len(moves) + 1):
        before = dict(least)
        for number, earlier in reversed(moves.items()):
            least[number] = min(least[source] + amount for source, amount in earlier)
        if least == before:
            return min(least[source] + amount for source, amount in steps)
    return -math.inf
