"""Hash-consed expression DAGs of integer operations, for rewrite rules, the superoptimiser and their prover.

Expressions are interned, so equal subexpressions are one node, and stand for one instruction.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, NamedTuple

from burnish.ir.interning import Interned
from burnish.ir.types import IntType
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.integers import NEGATED, WITH_OVERFLOW
from burnish.semantics.operations import apply
from burnish.semantics.table import Lane, Operation

#: These give one bit: an expression holds the second result of such an intrinsic, and plain arithmetic the first.
OVERFLOW_TESTS = WITH_OVERFLOW
PREDICATES = tuple(NEGATED)


class Facts(NamedTuple):
    """What is known of an input."""

    may_be_poison: bool = True
    #: Each use may then see another value.
    may_be_undef: bool = True
    #: Unless it is poison, it lies in this half-open range, which may wrap.
    range: tuple[int, int] | None = None


ANY_VALUE = Facts()
WELL_DEFINED = Facts(may_be_poison=False, may_be_undef=False)


class Expr(Interned):
    __slots__ = ()
    bits: int
    operands: tuple[Expr, ...]


@dataclass(eq=False, repr=False, slots=True)
class Input(Expr):
    name: str
    bits: int
    facts: Facts

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False, slots=True)
class Literal(Expr):
    #: Unsigned, and below 2 ** bits: `literal` wraps any integer into that range.
    value: int
    bits: int

    @property
    def signed(self) -> int:
        return self.value - (self.value >> (self.bits - 1) << self.bits)

    def __repr__(self) -> str:
        return str(self.signed if self.bits > 1 else self.value)


Input.operands = Literal.operands = ()


@dataclass(eq=False, repr=False, slots=True)
class Apply(Expr):
    op: Operation
    operands: tuple[Expr, ...]
    bits: int

    @property
    def name(self) -> str:
        """The operation's name, or a comparison's predicate."""
        return self.op.predicate or self.op.name

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.operands))})"


def literal(value: int, bits: int) -> Literal:
    return Literal(value & ((1 << bits) - 1), bits)


def build(name: str, *operands: Expr | int, bits: int = 0, flags: Iterable[str] = ()) -> Apply:
    """The operation or comparison called `name`. A plain number is as wide as the last expression among the operands.

    `bits` is needed only where the operands do not settle the result's width, as in a cast.
    """
    width = next(operand.bits for operand in reversed(operands) if isinstance(operand, Expr))
    nodes = tuple(operand if isinstance(operand, Expr) else literal(operand, width) for operand in operands)
    bits = 1 if name in PREDICATES or name in OVERFLOW_TESTS else bits or width
    return Apply(_operation(name, bits, tuple(node.bits for node in nodes), frozenset(flags)), nodes, bits)


@lru_cache(maxsize=4096)
def _operation(name: str, bits: int, operand_bits: tuple[int, ...], flags: frozenset[str]) -> Operation:
    opcode, predicate = ("icmp", name) if name in PREDICATES else (name, "")
    return Operation(opcode, IntType(bits), tuple(map(IntType, operand_bits)), flags, predicate)


def with_flags(node: Apply, flags: Iterable[str]) -> Apply:
    return Apply(node.op._replace(flags=frozenset(flags)), node.operands, node.bits)


def negation(condition: Expr) -> Expr:
    if isinstance(condition, Apply) and condition.name in NEGATED:
        return build(NEGATED[condition.name], *condition.operands, flags=condition.op.flags)
    return build("xor", condition, 1)


def resized(value: Expr, bits: int) -> Expr:
    """`value` truncated, or extended with zeros."""
    if isinstance(value, Literal):
        return literal(value.value, bits)
    return value if value.bits == bits else build("trunc" if bits < value.bits else "zext", value, bits=bits)


def walk(*roots: Expr, stop: Container[Expr] = ()) -> list[Expr]:
    """Each node once, after its operands. The nodes in `stop` are listed but not entered."""
    seen: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in seen:
            for operand in () if node in stop else node.operands:
                visit(operand)
            seen[node] = None

    for root in roots:
        visit(root)
    return list(seen)


def instructions_in(*roots: Expr, stop: Container[Expr] = ()) -> list[Apply]:
    return [node for node in walk(*roots, stop=stop) if isinstance(node, Apply) and node not in stop]


def inputs_of(*roots: Expr) -> list[Input]:
    return [node for node in walk(*roots) if isinstance(node, Input)]


def literals_of(*roots: Expr) -> list[Literal]:
    return [node for node in walk(*roots) if isinstance(node, Literal)]


def rebuild(root: Expr, change: Callable[[Apply], Expr], replacements: Mapping[Expr, Expr]) -> Expr:
    """`root` with some nodes replaced, and `change` applied to every other instruction once its operands are done."""
    done: dict[Expr, Expr] = {}
    for node in walk(root, stop=replacements):
        if node in replacements or not isinstance(node, Apply):
            done[node] = replacements.get(node, node)
        else:
            operands = tuple(done[operand] for operand in node.operands)
            done[node] = change(node if operands == node.operands else Apply(node.op, operands, node.bits))
    return done[root]


def substitute(root: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    return rebuild(root, lambda node: node, replacements)


def without_flags(root: Expr) -> Expr:
    return rebuild(root, lambda node: with_flags(node, ()) if node.op.flags else node, {})


def folded(root: Expr) -> Expr:
    """`root` with each instruction on constants replaced by its result, unless that is poison or undefined."""

    def fold(node: Apply) -> Expr:
        if not all(isinstance(operand, Literal) for operand in node.operands):
            return node
        evaluation = Evaluation(INTEGERS, {})
        lane = evaluation.of(node)
        return node if lane.poison or evaluation.undefined else Literal(lane.value.value, node.bits)

    return rebuild(root, fold, {})


class Evaluation(Generic[T, B]):
    """Runs expressions in an algebra, from given lanes for their inputs or for any other of their nodes."""

    def __init__(self, alg: Algebra[T, B], given: Mapping[Expr, Lane[T, B]]) -> None:
        self.alg = alg
        self.lanes = dict(given)
        #: Whether any instruction that has been run so far was undefined.
        self.undefined = alg.false

    def of(self, node: Expr) -> Lane[T, B]:
        if node not in self.lanes:
            self.lanes[node] = self._run(node)
        return self.lanes[node]

    def frozen(self, lane: Lane[T, B]) -> T:
        """What `freeze` gives. For poison any value is right, and a proof has to try them all."""
        return lane.value

    def _run(self, node: Expr) -> Lane[T, B]:
        if isinstance(node, Literal):
            return Lane(self.alg.const(node.value, node.bits), self.alg.false)
        assert isinstance(node, Apply), f"{node} has no value"
        if node.op.name == "freeze":
            return Lane(self.frozen(self.of(node.operands[0])), self.alg.false)
        result = apply(self.alg, node.op, [(self.of(operand),) for operand in node.operands])
        self.undefined = self.alg.any(self.undefined, result.undefined)
        return result.lanes[-1]
