"""Finds the instructions that a rule's pattern matches. This runs on every instruction, so it fails early."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from burnish.checker.straightline.lifting import Guard, OperationView, guards_at, view_of
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, Instruction
from burnish.ir.types import IntType
from burnish.ir.values import ConstInt, Value
from burnish.rules.model import Rule, Term, Widths, is_constant_name
from burnish.rules.signatures import commuted
from burnish.semantics.expressions import OVERFLOW_TESTS, Expr, Literal, folded
from burnish.semantics.integers import NEGATED
from burnish.semantics.operations import intrinsic_name

#: With these opcodes, the operation has another name.
_VIEWED = ("call", "extractvalue")


@dataclass(frozen=True)
class Match:
    """What each term of a rule stands for. While a pattern is being matched, it is partial."""

    rule: Rule
    root: Instruction
    values: Mapping[Term, Value] = field(default_factory=dict)
    widths: Widths = field(default_factory=dict)
    guards: tuple[Guard, ...] = ()

    @property
    def through(self) -> frozenset[Value]:
        """The instructions that the pattern's operations matched."""
        inner = (value for term, value in self.values.items() if term.operands and not term.is_constant)
        tests = (guard.condition for term, guard in zip(self.rule.guards, self.guards, strict=True) if term.operands)
        return frozenset([*inner, *tests])

    def constants(self) -> dict[Term, Expr]:
        named = ((term, value) for term, value in self.values.items() if is_constant_name(term.name))
        return {term: Literal(value.value, value.type.bits) for term, value in named if isinstance(value, ConstInt)}


class Matcher:
    """Rules, indexed by the operation at their root and that of one of its operands."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._index: dict[str, dict[str, list[tuple[Rule, _Shape]]]] = {}
        for rule in rules:
            inner = (_family(term.name) for term in rule.pattern.operands if term.operands and not term.is_constant)
            by_operand = self._index.setdefault(_family(rule.pattern.name), {})
            by_operand.setdefault(next(inner, ""), []).append((rule, _shape_of(rule.pattern)))

    def matches(self, function: Function) -> Iterator[Match]:
        """In the order of the function's instructions, every way in which each rule matches."""
        cfg = cache(lambda: CFG.of(function))
        for instruction in function.having({*self._index, *_VIEWED}):
            for rule in self._candidates(instruction):
                for match in _match(rule.pattern, instruction, Match(rule, instruction)):
                    if instruction in cfg().index:
                        yield from filter(_is_complete, _match_guards(rule.guards, match, cfg))

    def _candidates(self, instruction: Instruction) -> list[Rule]:
        if not isinstance(instruction.type, IntType):
            return []
        view = view_of(instruction) if instruction.opcode == "extractvalue" else None
        by_operand = self._index.get(_family_of(instruction))
        if by_operand is None:
            return []
        operands = view.operands if view else instruction.operands
        families = [_family_of(operand) for operand in operands if isinstance(operand, Instruction)]
        indexed = [entry for family in [*dict.fromkeys(families), ""] for entry in by_operand.get(family, ())]
        return [rule for rule, shape in indexed if shape.fits(instruction)] if indexed else []


class _Shape(NamedTuple):
    """The operations of a pattern. Few instructions have them, and that is far quicker to see than a match."""

    family: str
    operations: tuple[_Shape, ...]

    def fits(self, value: Value) -> bool:
        if not isinstance(value, Instruction) or _family_of(value) != self.family:
            return False
        operands = value.operands
        return value.opcode == "extractvalue" or all(any(map(inner.fits, operands)) for inner in self.operations)


def _shape_of(term: Term) -> _Shape:
    inner = (operand for operand in term.operands if operand.operands and not operand.is_constant)
    return _Shape(_family(term.name), tuple(map(_shape_of, inner)))


def _family(name: str) -> str:
    return "icmp" if name in NEGATED else name


def _family_of(instruction: Instruction) -> str:
    if instruction.opcode not in _VIEWED:
        return instruction.opcode
    if instruction.opcode == "extractvalue" and (view := view_of(instruction)):
        return view.name
    name = intrinsic_name(instruction) if instruction.opcode == "call" else None
    return name if name and name not in OVERFLOW_TESTS else instruction.opcode


def _match(term: Term, value: Value, match: Match) -> Iterator[Match]:
    if term in match.values:
        if match.values[term] is value:
            yield match
        return
    if not isinstance(value.type, IntType):
        return
    bits = value.type.bits
    if bits != (match.widths.get(term.width, bits) if isinstance(term.width, str) else term.width):
        return
    view = None
    if term.is_constant:
        if not isinstance(value, ConstInt):
            return
    elif term.operands:
        is_alike = isinstance(value, Instruction) and _family_of(value) == _family(term.name)
        if not (view := view_of(value) if is_alike else None):
            return
    widths = {**match.widths, term.width: bits} if isinstance(term.width, str) else match.widths
    match = Match(match.rule, match.root, {**match.values, term: value}, widths, match.guards)
    yield from _match_view(term, view, match) if view else [match]


def _match_view(term: Term, view: OperationView, match: Match) -> Iterator[Match]:
    """More flags than the pattern has only make the instruction poison more often, so they do no harm."""
    if term.flags <= view.flags:
        if view.name == term.name:
            yield from _match_all(term.operands, view.operands, match)
        if commuted(view.name) == term.name:
            yield from _match_all(term.operands, view.operands[::-1], match)


def _match_all(terms: Sequence[Term], values: Sequence[Value], match: Match) -> Iterator[Match]:
    if not terms:
        yield match
        return
    for partial in _match(terms[0], values[0], match):
        yield from _match_all(terms[1:], values[1:], partial)


def _match_guards(terms: Sequence[Term], match: Match, cfg: Callable[[], CFG]) -> Iterator[Match]:
    if not terms:
        yield match
        return
    for guard in guards_at(cfg(), match.root):
        for partial in _match_guard(terms[0], guard, replace(match, guards=(*match.guards, guard))):
            yield from _match_guards(terms[1:], partial, cfg)


def _match_guard(term: Term, guard: Guard, match: Match) -> Iterator[Match]:
    if guard.holds:
        yield from _match(term, guard.condition, match)
    elif term.name == "xor" and term.operands[1].name in ("1", "-1"):
        yield from _match(term.operands[0], guard.condition, match)
    elif (view := view_of(guard.condition)) and view.name in NEGATED:
        yield from _match_view(term, view._replace(name=NEGATED[view.name]), match)


def _is_complete(match: Match) -> bool:
    """Whether the widths are ones that were proved, and the constants are as the rule says."""
    if not match.rule.allows(match.widths):
        return False
    constants = match.constants()

    def equals(term: Term, value: int) -> bool:
        result = folded(term.at(match.widths, constants))
        return isinstance(result, Literal) and result.value == value

    written = (
        (term, value) for term, value in match.values.items() if term.is_constant and isinstance(value, ConstInt)
    )
    return all(equals(term, value.value) for term, value in written) and all(
        equals(term, 1) for term in match.rule.preconditions
    )
