"""The mwp rules: how each value's magnitude is bounded by those of the values that it is directly made from.

To wrap never makes the magnitude of a signed number larger, so the rules for signed numbers hold for every run. The
same bits read as unsigned are a node of their own, and there a subtraction or a negative number needs a guard or a
condition.
"""

import math
import struct
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

from burnish.analysis.affine import Affine
from burnish.analysis.alias import Aliasing
from burnish.analysis.descriptions import describe_instruction
from burnish.analysis.growth.arithmetic import Form, IntegerFacts, Number, Point, is_decrement
from burnish.analysis.growth.conditions import Claim, Condition, Inequality, LineCondition
from burnish.analysis.growth.memory import MemoryRules
from burnish.analysis.growth.nodes import (
    Gap,
    GrowthSummary,
    LargestStored,
    MwpRule,
    Node,
    Unsigned,
    at_most,
    gap_at,
    instruction_of,
    operand,
)
from burnish.analysis.growth.polynomial import IN_MEMORY, ONE, PolynomialBound, Quantity
from burnish.analysis.growth.ranking import find_rank
from burnish.analysis.growth.signedness import Signedness
from burnish.analysis.growth.sizes import Measure, Sizes
from burnish.analysis.growth.walks import Walks
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import function_position, loop_position, position
from burnish.ir.model import Argument, Instruction
from burnish.ir.types import DOUBLE, FLOAT, I1, FloatType, IntType
from burnish.ir.values import Constant, ConstFloat, ConstInt, Poison, Undef, Value
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_SUM, _PRODUCT = operand(0) + operand(1), operand(0) * operand(1)
_POLYNOMIALS = dict.fromkeys(["add", "sub", "fadd", "fsub", "and", "or", "xor"], _SUM)
_POLYNOMIALS |= {"mul": _PRODUCT, "fmul": _PRODUCT} | dict.fromkeys(["fmuladd", "fma"], _PRODUCT + operand(2))
_POLYNOMIALS |= dict.fromkeys(["floor", "ceil", "round", "rint"], operand(0) + ONE)
#: These are no larger than their first operand, which they read as signed, as unsigned, or as the result is read.
_SHRINK_SIGNED = ["sext", "sdiv", "ashr", "sitofp", "fptosi", "fptoui", "fpext", "fptrunc", "fneg", "fabs", "sqrt"]
_SHRINK_SIGNED += ["abs", "labs", "llabs"]
_SHRINK_UNSIGNED = ("zext", "udiv", "lshr", "uitofp")
_SHRINK_ALIKE = ("trunc", "freeze", "expect")
_EXTREMES = ("smin", "smax", "umin", "umax", "minnum", "maxnum")
#: These may round away from 0.
_ROUNDING = ("fadd", "fsub", "fmul", "fmuladd", "fma", "fptrunc", "sitofp", "uitofp")
#: Their results are signed by nature.
_SIGNED = ("sext", "sdiv", "srem", "ashr", "fptosi")
#: An unsigned number of no more bits is bounded by its type, where otherwise it would need a condition.
_NARROW = 16


class Rules:
    def __init__(
        self,
        cfg: CFG,
        summary_of: Callable[[Instruction], GrowthSummary | None],
        fields_of: Callable[[Instruction], Collection[str]],
    ) -> None:
        self.cfg, self.summary_of = cfg, summary_of
        self.signedness = Signedness(cfg.function)
        self.arithmetic = IntegerFacts(cfg, self.signedness)
        aliasing = Aliasing(cfg.function, cfg.function.instructions())
        self.memory = MemoryRules(self.arithmetic, aliasing, self.node)
        self.sizes = Sizes(cfg, aliasing, self.signedness)
        self._find_walk = cache(Walks(cfg, aliasing, self.sizes, fields_of).find)

    def node(self, number: Number, at: Point) -> Node:
        """The node for a number's magnitude, with the help of what is known where it is used."""
        value, arithmetic = number.value, self.arithmetic
        if number.is_signed or not isinstance(value.type, IntType):
            return value
        if isinstance(value, Constant):
            return Unsigned(value)
        if arithmetic.proves(arithmetic.read(Number(value, True), at), at):
            return value
        if isinstance(value, Instruction) and _is_subtraction(value):
            cannot_wrap = value.opcode == "sub" and "nuw" in value.flags
            return Unsigned(value, cannot_wrap or arithmetic.proves(self._difference(value, at), at))
        return Unsigned(value)

    def _difference(self, subtraction: Instruction, at: Point) -> Form:
        """That of its unsigned operands, which is negative just if it wraps."""
        left, right = (self.arithmetic.read(Number(each, False), at) for each in subtraction.operands)
        return left - (1 if is_decrement(subtraction) else right)

    def rule(self, node: Node) -> MwpRule | None:
        """None for an input."""
        match node:
            case Unsigned() | Value():
                rule = self._unsigned(node) if isinstance(node, Unsigned) else self._value(node, is_signed=True)
                if (instruction := instruction_of(node)) and is_assumed(instruction):
                    return replace(rule, conditions=[*rule.conditions, LineCondition(Claim.OWN_CALLEES)])
                return rule
            case Loop():
                return self._iterations(node)
            case LargestStored():
                return self.memory.stored(node)
        return None

    def _value(self, value: Value, is_signed: bool) -> MwpRule:
        if isinstance(value, Instruction):
            return self._instruction(value, is_signed)
        if isinstance(value, Argument):
            return MwpRule([self.arithmetic.parameter(value)])
        if isinstance(value, ConstInt):
            return at_most(abs(value.signed) if is_signed else value.value)
        if isinstance(value, ConstFloat) and value.type in (FLOAT, DOUBLE):
            (real,) = struct.unpack(">f" if value.type is FLOAT else ">d", value.bits.to_bytes(value.type.bits // 8))
            if math.isfinite(real):
                return at_most(math.ceil(abs(real)))
        if isinstance(value, Undef | Poison):
            return at_most(0)  # C may not use an uninitialised variable.
        return MwpRule([Gap(function_position(self.cfg.function), f"the constant {value} is no number")])

    def _unsigned(self, node: Unsigned) -> MwpRule:
        value, read = node.value, self.arithmetic.read
        if isinstance(value, Argument) and not self.signedness.is_unsigned(value):
            return self._provided(value, MwpRule([value]), Affine({Number(value, True): 1}), Claim.NOT_NEGATIVE)
        if not isinstance(value, Instruction) or value.type is I1:
            return self._value(value, is_signed=False)
        summary = self.summary_of(value)
        is_signed_call = summary is not None and not summary.has_unsigned_result
        if "nsw" in value.flags or value.opcode in _SIGNED or is_signed_call:
            return self._provided(value, MwpRule([value]), read(Number(value, True), value.block), Claim.NOT_NEGATIVE)
        if _is_subtraction(value):
            rule = MwpRule(self._operands(value, False)[:1])
            difference = self._difference(value, value.block)
            return rule if node.is_guarded else self._provided(value, rule, difference, Claim.NO_UNSIGNED_WRAP)
        if value.opcode == "trunc" and self.arithmetic.bits(value) <= _NARROW:
            return at_most((1 << self.arithmetic.bits(value)) - 1)
        return self._instruction(value, is_signed=False)

    def _provided(self, value: Value, rule: MwpRule, goal: Form, claim: Claim) -> MwpRule:
        """A rule for an unsigned number that holds if `goal` is not negative. Any such number fits its type."""
        at = value.block if isinstance(value, Instruction) else self.cfg.function.entry
        where = position(value) if isinstance(value, Instruction) else function_position(self.cfg.function)
        conditions, bits = (
            self.arithmetic.require(goal, at, LineCondition(claim, where.line)),
            self.arithmetic.bits(value),
        )
        if conditions is None or (conditions and bits <= _NARROW):
            return at_most((1 << bits) - 1)
        return replace(rule, conditions=conditions)

    def _operands(self, instruction: Instruction, is_signed: bool) -> list[Node]:
        operands = instruction.arguments if instruction.site else instruction.operands
        return [self.node(Number(each, is_signed), instruction.block) for each in operands]

    def _instruction(self, instruction: Instruction, is_signed: bool) -> MwpRule:
        if instruction.type is I1:
            return at_most(1)
        if not isinstance(instruction.type, IntType | FloatType):
            return gap_at(instruction, "{} computes something that is no number")
        if summary := self.summary_of(instruction):
            return self.at_call(instruction, summary, summary.result, summary.result_conditions)
        name = operation_name(instruction)
        if name == "phi":
            arrivals = zip(instruction.operands, instruction.targets, strict=True)
            edges = [(value, (source, instruction.block)) for value, source in arrivals if source in self.cfg.rank]
            return MwpRule([self.node(Number(value, is_signed), edge) for value, edge in edges])
        if name == "load":
            return self.memory.load(instruction, is_signed)
        if name == "strlen":
            return MwpRule([self.sizes.of(Measure.STRING, instruction.arguments[0], instruction)])
        rule = self._operation(instruction, name, is_signed)
        if name in _ROUNDING and not _is_exact_conversion(instruction):
            return replace(rule, conditions=[LineCondition(Claim.EXACT, position(instruction).line)])
        return rule

    def _operation(self, instruction: Instruction, name: str, is_signed: bool) -> MwpRule:
        last = instruction.operands[-1] if instruction.operands else None
        if name == "select" or name in _EXTREMES:
            return MwpRule(self._operands(instruction, is_signed)[name == "select" :])
        if name == "and" and isinstance(last, ConstInt) and last.signed >= 0:
            return at_most(last.value)
        if name == "and" and not is_signed:
            return MwpRule(self._operands(instruction, False)[:1])
        if name in ("urem", "srem"):
            return MwpRule(self._operands(instruction, name == "srem")[1:])
        if name in (*_SHRINK_SIGNED, *_SHRINK_UNSIGNED, *_SHRINK_ALIKE):
            reads_signed = is_signed if name in _SHRINK_ALIKE else name in _SHRINK_SIGNED
            total = _halved_sum(instruction)
            return MwpRule(
                self._operands(total, reads_signed) if total else self._operands(instruction, reads_signed)[:1]
            )
        if name in _POLYNOMIALS:
            return MwpRule(self._operands(instruction, is_signed), _POLYNOMIALS[name])
        if name == "shl":
            return self._shift(instruction, is_signed)
        if name in ("ctpop", "ctlz", "cttz"):
            return at_most(self.arithmetic.bits(instruction))
        if instruction.site:
            return gap_at(instruction, f"nothing is known of the {describe_instruction(instruction)} at {{}}")
        return gap_at(instruction, f"{name} is not modelled")

    def _shift(self, shift: Instruction, is_signed: bool) -> MwpRule:
        amount = shift.operands[1]
        if isinstance(amount, Instruction) and amount.opcode in ("and", "urem", "srem"):
            amount = amount.operands[1]
        if isinstance(amount, ConstInt) and 0 <= amount.signed < amount.type.bits:
            return MwpRule(
                self._operands(shift, is_signed)[:1], operand(0) * PolynomialBound.constant(1 << amount.value)
            )
        return gap_at(shift, "{} shifts by a variable amount", is_exponential=True)

    def at_call(
        self, call: Instruction, callee: GrowthSummary, bound: PolynomialBound | Gap, conditions: Sequence[Condition]
    ) -> MwpRule:
        """A callee's bound and its conditions, over the arguments of the call."""
        if isinstance(bound, Gap):
            inner = bound.reason.partition(": ")[2] or bound.reason
            return gap_at(call, f"of the {describe_instruction(call)}: {inner}", bound.is_exponential)

        def passed(variable: Quantity) -> Number:
            return Number(call.arguments[variable.rank], variable.rank not in callee.unsigned_parameters)

        def in_caller(variable: Quantity) -> Node:
            if variable.parameter >= 0:
                return self.sizes.of(Measure(variable.measure), call.arguments[variable.parameter], call)
            if variable.measure:
                return variable
            return self.node(passed(variable), call.block) if variable.rank < IN_MEMORY else self.memory.at_call(call)

        variables = sorted({variable._replace(is_logarithm=False) for variable in bound.variables})
        operands = list(map(in_caller, variables))
        met = self._meet(call, conditions, passed)
        if met is None:
            return gap_at(call, f"the {describe_instruction(call)} at {{}} breaks the conditions of its callee")
        return MwpRule(operands, bound.substitute(lambda variable: operand(variables.index(variable))), met)

    def _meet(
        self, call: Instruction, conditions: Iterable[Condition], passed: Callable[[Quantity], Number]
    ) -> list[Condition] | None:
        """The caller's conditions that ensure those of the callee. None if the call cannot meet them."""
        met: list[Condition] = []
        for condition in conditions:
            assumption = LineCondition(Claim.CALLEE, position(call).line)
            if not isinstance(condition, Inequality):
                met.append(assumption if condition.claim.names_lines else condition)
                continue
            goal = condition.form.substitute(lambda each: self.arithmetic.read(passed(each), call.block))
            if (needed := self.arithmetic.require(goal, call.block, assumption)) is None:
                return None
            met += needed
        return met

    def walk(self, loop: Loop) -> MwpRule | None:
        """The runs of its header, by the size of the data that it goes through."""
        walk = self._find_walk(loop)
        return MwpRule([walk.size], operand(0) + PolynomialBound.constant(2), walk.conditions) if walk else None

    def _iterations(self, loop: Loop) -> MwpRule:
        rank = find_rank(self.arithmetic, loop)
        if rank is None:
            where = loop_position(loop)
            gap = Gap(where, f"the loop at line {where.line} has no counter that nears a limit")
            return self.walk(loop) or MwpRule([gap])
        terms = {each: factor for each, factor in rank.distance.terms.items() if factor > 0 or _may_be_negative(each)}
        parts = (operand(index) * PolynomialBound.constant(abs(factor)) for index, factor in enumerate(terms.values()))
        distance = sum(parts, PolynomialBound.constant(abs(rank.distance.constant)))
        operands = [self.node(each, loop.header) for each in terms]
        iterations = (distance.logarithm() if rank.is_geometric else distance) + PolynomialBound.constant(2)
        return MwpRule(operands, iterations, rank.conditions)


def operation_name(instruction: Instruction) -> str:
    """A function that is merely called `add` or `fabs` may do anything."""
    row = library_function(instruction)
    return row.name if row else intrinsic_name(instruction) or instruction.opcode


def _may_be_negative(number: Number) -> bool:
    """An address counts too, so that a distance between two pointers names both."""
    return number.is_signed or not isinstance(number.value.type, IntType)


def _is_subtraction(instruction: Instruction) -> bool:
    return "nsw" not in instruction.flags and (instruction.opcode == "sub" or is_decrement(instruction))


def _is_exact_conversion(instruction: Instruction) -> bool:
    """A float has more digits than an integer of half its width."""
    source, target = instruction.operands[0].type, instruction.type
    return isinstance(source, IntType) and isinstance(target, FloatType) and 2 * source.bits <= target.bits > 16


def _halved_sum(instruction: Instruction) -> Instruction | None:
    """The sum of `(a + b) / 2`, which is no larger than the larger of the two."""
    if instruction.opcode not in ("udiv", "sdiv", "lshr", "ashr"):
        return None
    total, by = instruction.operands
    halves = isinstance(by, ConstInt) and by.signed >= (2 if instruction.opcode.endswith("div") else 1)
    is_sum = isinstance(total, Instruction) and total.opcode == "add" and not is_decrement(total)
    return total if halves and is_sum and isinstance(total, Instruction) else None
