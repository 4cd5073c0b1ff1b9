"""How each value's magnitude is bounded by the magnitudes of the values that it is directly made from."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from burnish.analysis.alias import Aliasing
from burnish.analysis.growth.polynomial import ONE, Polynomial, Variable
from burnish.analysis.growth.ranking import find_rank, looks_negative, reads_constants_as_signed
from burnish.analysis.invariance_findings import describe_instruction, describe_write
from burnish.errors import Position
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import function_position, is_unsigned, loop_position, position, source_variables
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import DOUBLE, FLOAT, I1, I8, PTR, FloatType, IntType
from burnish.ir.values import Constant, ConstFloat, ConstInt, Poison, Symbol, Undef, Value
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

#: The rank of the variables that stand for something in memory. Parameters come before them.
IN_MEMORY = 1000
ANY_MEMORY = Variable(IN_MEMORY, "memory")


@dataclass(frozen=True)
class Gap:
    """Something that has no bound here. `reason` completes "no bound is known, because"."""

    position: Position
    reason: str
    #: It is no mere lack of a model: the calculus finds growth beyond any polynomial.
    is_exponential: bool = False


@dataclass(frozen=True)
class Stored:
    """The largest number that a load like `reader` could see before the instruction at `place` in `block`."""

    reader: Instruction
    block: Block
    place: int


#: A Loop stands for the number of runs of its header.
Node = Value | Loop | Stored | Variable | Gap


@dataclass(frozen=True)
class Rule:
    """At most `polynomial`, whose variable of rank i is `operands[i]`. Without one, at most the largest operand."""

    operands: Sequence[Node]
    polynomial: Polynomial | None = None


@dataclass(frozen=True)
class Summary:
    """What a caller needs of a function. Parameters are the variables of their own rank."""

    result: Polynomial | Gap
    cost: Polynomial | Gap


def operand(index: int) -> Polynomial:
    return Polynomial.of(Variable(index, ""))


_SUM, _PRODUCT = operand(0) + operand(1), operand(0) * operand(1)
_POLYNOMIALS = dict.fromkeys(["add", "sub", "fadd", "fsub", "and", "or", "xor"], _SUM)
_POLYNOMIALS |= {"mul": _PRODUCT, "fmul": _PRODUCT} | dict.fromkeys(["fmuladd", "fma"], _PRODUCT + operand(2))
_POLYNOMIALS |= dict.fromkeys(["floor", "ceil", "round", "rint"], operand(0) + ONE)
_NO_LARGER_THAN_FIRST = ["sext", "zext", "trunc", "freeze", "sitofp", "uitofp", "fptosi", "fptoui", "fpext", "fptrunc"]
_NO_LARGER_THAN_FIRST += ["fneg", "fabs", "abs", "labs", "llabs", "udiv", "sdiv", "lshr", "ashr", "expect", "sqrt"]
_EXTREMES = ("smin", "smax", "umin", "umax", "minnum", "maxnum")
_CHOICES = ("phi", "select")


class Rules:
    def __init__(self, cfg: CFG, summary_of: Callable[[Instruction], Summary | None]) -> None:
        self.cfg = cfg
        self.summary_of = summary_of
        self._aliasing = Aliasing(cfg.function, cfg.function.instructions())
        self._readers: dict[object, Instruction] = {}

    @cached_property
    def _names(self) -> Mapping[Value, str]:
        return {value: variable.name for value, variable in source_variables(self.cfg.function).items()}

    def name(self, value: Value) -> str:
        if isinstance(value, Argument) and not value.name.isdigit():
            return value.name
        return self._names.get(value) or (value.name if isinstance(value, Symbol) else repr(value))

    def either_sign(self, value: Value, is_variable: bool) -> Value:
        """A constant's unsigned reading, which is the larger, unless it is a variable's and all of those are signed."""
        if not isinstance(value, ConstInt) or value.signed >= 0 or (is_variable and self._is_all_signed):
            return value
        return ConstInt(IntType(value.type.bits + 1), value.value)

    @cached_property
    def _is_all_signed(self) -> bool:
        function = self.cfg.function
        if "dbg" not in function.metadata:
            return False
        metadata = function.module.metadata
        subprogram = metadata[function.metadata["dbg"]]
        types = list(metadata[metadata[subprogram.fields["type"]].fields["types"]].items)
        locals_ = metadata[subprogram.fields.get("retainedNodes", "!{}")].items
        types += [metadata[local].fields.get("type", "null") for local in locals_]
        return not any(is_unsigned(function.module, node) for node in types)

    def _is_variable(self, instruction: Instruction) -> bool:
        """A choice that is a variable's, or is used like one. That of `c ? 4000000000u : 1` has a type of its own."""

        def onward(value: Instruction) -> list[Instruction]:
            return self._users.get(value, []) if value.opcode in _CHOICES and value not in self._names else []

        return instruction.opcode in _CHOICES and all(
            user.opcode in (*_CHOICES, "ret", "icmp") or reads_constants_as_signed(user)
            for user in reachable([instruction], onward)
        )

    @cached_property
    def _users(self) -> dict[Value, list[Instruction]]:
        return self.cfg.function.users()

    def _operands(self, instruction: Instruction) -> list[Value]:
        operands = instruction.arguments if instruction.site else instruction.operands
        if reads_constants_as_signed(instruction) or not any(map(looks_negative, operands)):
            return operands
        is_variable = self._is_variable(instruction)
        return [self.either_sign(value, is_variable) for value in operands]

    def rule(self, node: Node) -> Rule | None:
        """None for an input."""
        match node:
            case Argument():
                return Rule([Variable(self.cfg.function.arguments.index(node), self.name(node))])
            case Constant():
                return self._constant(node)
            case Instruction():
                return self._instruction(node)
            case Loop():
                return self._passes(node)
            case Stored():
                return self._stored(node)
        return None

    def _constant(self, constant: Constant) -> Rule:
        if isinstance(constant, ConstInt):
            return _at_most(abs(constant.signed))
        if isinstance(constant, ConstFloat) and constant.type in (FLOAT, DOUBLE):
            (value,) = struct.unpack(
                ">f" if constant.type is FLOAT else ">d", constant.bits.to_bytes(constant.type.bits // 8)
            )
            if math.isfinite(value):
                return _at_most(math.ceil(abs(value)))
        if isinstance(constant, Undef | Poison):
            return _at_most(0)  # C may not use an uninitialised variable.
        return Rule([Gap(function_position(self.cfg.function), f"the constant {constant} is no number")])

    def _instruction(self, instruction: Instruction) -> Rule:
        name, operands = _operation(instruction), self._operands(instruction)
        last = operands[-1] if operands and isinstance(operands[-1], ConstInt) else None
        if instruction.type is I1:
            return _at_most(1)
        if not isinstance(instruction.type, IntType | FloatType):
            return _gap(instruction, f"line {position(instruction).line} computes something that is no number")
        if name == "phi":
            return Rule([v for v, source in zip(operands, instruction.targets, strict=True) if source in self.cfg.rank])
        if name == "select" or name in _EXTREMES:
            return Rule(operands[name == "select" :])
        if name == "and" and last:
            return _at_most(last.value)
        if name in ("urem", "srem"):
            return Rule(operands[1:])
        if name in _NO_LARGER_THAN_FIRST and operands and not self.summary_of(instruction):
            total = _halved_sum(instruction)
            return Rule(self._operands(total) if total else operands[:1])
        if name in _POLYNOMIALS and not self.summary_of(instruction):
            return Rule(operands, _POLYNOMIALS[name])
        if name == "shl":
            return self._shift(instruction)
        if name in ("ctpop", "ctlz", "cttz"):
            return _at_most(instruction.type.bits)
        if name == "load":
            return self._load(instruction)
        return self._call(instruction) if instruction.site else _gap(instruction, f"{name} is not modelled")

    def _shift(self, shift: Instruction) -> Rule:
        value, amount = shift.operands
        if isinstance(amount, Instruction) and amount.opcode in ("and", "urem", "srem"):
            amount = amount.operands[1]
        if isinstance(amount, ConstInt) and 0 <= amount.signed < amount.type.bits:
            return Rule([self.either_sign(value, False)], operand(0) * Polynomial.constant(1 << amount.value))
        return Rule([Gap(position(shift), f"line {position(shift).line} shifts by a variable amount", True)])

    def _call(self, call: Instruction) -> Rule:
        if summary := self.summary_of(call):
            return self.at_call(call, summary.result)
        if is_strlen(call):
            return self.string_length(call)
        return _gap(call, f"nothing is known of the {describe_instruction(call)} at line {position(call).line}")

    def at_call(self, call: Instruction, bound: Polynomial | Gap) -> Rule:
        """A callee's bound, over the arguments of the call."""
        if isinstance(bound, Gap):
            inner = bound.reason.partition(": ")[2] or bound.reason
            return Rule([Gap(position(call), f"of the {describe_instruction(call)}: {inner}", bound.is_exponential)])
        variables = sorted({variable._replace(is_logarithm=False) for variable in bound.variables})
        operands = [call.arguments[v.rank] if v.rank < IN_MEMORY else self._memory_at(call, v) for v in variables]
        operands = [self.either_sign(v, False) if isinstance(v, Value) else v for v in operands]
        return Rule(operands, bound.substitute(lambda variable: operand(variables.index(variable))))

    def _memory_at(self, call: Instruction, variable: Variable) -> Node:
        if variable.name.startswith("strlen(") or self._writers:
            return Gap(position(call), f"the {describe_instruction(call)} depends on what is in memory by then")
        return ANY_MEMORY

    def string_length(self, call: Instruction) -> Rule:
        string = call.arguments[0]
        if isinstance(string, Argument) and not any(self._aliasing.may_change(w, call) for w in self._writers):
            return Rule([Variable(IN_MEMORY, f"strlen({self.name(string)})")])
        return _gap(call, f"the length of the string at line {position(call).line} is not known")

    @cached_property
    def _writers(self) -> dict[Instruction, None]:
        return {item: None for item in self.cfg.index if not self._aliasing.effects(item).is_read_only}

    def _load(self, load: Instruction) -> Rule:
        if load.type is I8:
            return _at_most(255)
        if load.flags:
            return _gap(load, f"{describe_write(load)} may give anything")
        kind = (self._aliasing.origins(load.operands[0]), load.type, load.metadata.get("tbaa"))
        return Rule([Stored(self._readers.setdefault(kind, load), load.block, self.cfg.index[load])])

    def _stored(self, state: Stored) -> Rule:
        """Memory is one variable for each kind of load, and a store only ever adds to what it may hold."""
        reader, block = state.reader, state.block
        for place in reversed(range(state.place)):
            writer = block.instructions[place]
            if writer in self._writers and self._aliasing.may_change(writer, reader):
                earlier = Stored(reader, block, place)
                if writer.opcode == "store" and writer.operands[0].type is reader.type and not writer.flags:
                    return Rule([self.either_sign(writer.operands[0], False), earlier])
                clears = intrinsic_name(writer) == "memset" and writer.arguments[1] is ConstInt(I8, 0)
                if clears or _allocates_unfilled(writer):
                    return Rule([earlier])
                return _gap(writer, f"{describe_write(writer)} may change what line {position(reader).line} reads")
        if state.place:
            return Rule([Stored(reader, block, 0)])
        sources = self.cfg.predecessors[block]
        return Rule([Stored(reader, source, len(source.instructions)) for source in sources] or self._at_entry(reader))

    def _at_entry(self, reader: Instruction) -> list[Node]:
        origins = self._aliasing.origins(reader.operands[0])
        if not all(isinstance(origin, Argument | Symbol) and origin.type is PTR for origin in origins):
            is_fresh = all(isinstance(origin, Instruction) and origin.opcode == "alloca" for origin in origins)
            return [] if is_fresh else [ANY_MEMORY]
        names = sorted(
            self.name(origin) if isinstance(origin, Symbol) else f"*{self.name(origin)}" for origin in origins
        )
        return [Variable(IN_MEMORY, name) for name in names]

    def _passes(self, loop: Loop) -> Rule:
        rank = find_rank(self.cfg, loop)
        if rank is None:
            where = loop_position(loop)
            return Rule([Gap(where, f"the loop at line {where.line} has no counter that nears a limit")])
        values = [value for value in rank.distance if value]
        parts = (operand(index) * Polynomial.constant(rank.distance[value]) for index, value in enumerate(values))
        distance = sum(parts, Polynomial.constant(rank.distance.get(None, 0)))
        # A counter that is cut down may be tested as an unsigned number, and so may its limit.
        is_uncut = all(item.opcode != "trunc" for item in loop.instructions())
        operands = [self.either_sign(value, is_uncut) for value in values]
        return Rule(operands, (distance.logarithm() if rank.is_geometric else distance) + Polynomial.constant(2))


def _at_most(value: int) -> Rule:
    return Rule([], Polynomial.constant(value))


def _gap(instruction: Instruction, reason: str) -> Rule:
    return Rule([Gap(position(instruction), reason)])


def _operation(instruction: Instruction) -> str:
    """A function that is merely called `add` or `fabs` may do anything."""
    row = library_function(instruction)
    return row.name if row else intrinsic_name(instruction) or instruction.opcode


def is_strlen(call: Instruction) -> bool:
    return _operation(call) == "strlen"


def _allocates_unfilled(call: Instruction) -> bool:
    """The new memory holds zeros, or nothing that may be read."""
    row = library_function(call)
    return bool(row and row.allocation and not any(row.pointers()))


def _halved_sum(instruction: Instruction) -> Instruction | None:
    """The sum of `(a + b) / 2`, which is no larger than the larger of the two."""
    if instruction.opcode not in ("udiv", "sdiv", "lshr", "ashr"):
        return None
    total, by = instruction.operands
    halves = isinstance(by, ConstInt) and by.signed >= (2 if instruction.opcode.endswith("div") else 1)
    return total if halves and isinstance(total, Instruction) and total.opcode == "add" else None
