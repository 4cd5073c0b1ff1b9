"""Generates the code of guards, and of polynomials in the frozen parameters of a nest."""

from collections.abc import Callable, Iterable
from functools import partial, reduce

from burnish.analysis.polyhedral.conditions import Clause, RuntimeGuard
from burnish.analysis.polyhedral.nest import ERRNO, WORD_BITS, Nest
from burnish.analysis.polyhedral.polynomial import Monomial, Polynomial
from burnish.ir.builder import Builder
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I8, I64, PTR, Type
from burnish.ir.values import TRUE, Value, const_int
from burnish.semantics.effects import errno_address


class GuardWriter:
    """Arithmetic goes to one block, before its terminator is made. LLVM hoists or sinks it from there."""

    def __init__(self, nest: Nest, block: Block, copy: Callable[[Value], Value]) -> None:
        self._nest, self._copy = nest, copy
        self._builder = Builder(block)
        self._products: dict[Monomial, Value] = {}
        self._sums: dict[Polynomial, Value] = {}

    def move_to(self, block: Block) -> None:
        """It must be dominated by the block that was written to so far."""
        self._builder = Builder(block)

    def test(self, guard: RuntimeGuard, builder: Builder) -> Value:
        tests = [self.clauses(guard.clauses, builder)]
        tests += [self._equality(each, builder) for each in guard.equalities]
        if guard.parameters:
            union = reduce(partial(builder.binary, "or"), (self._product((each,)) for each in guard.parameters))
            tests.append(builder.icmp("ult", union, 1 << guard.bits))
        return reduce(partial(builder.binary, "and"), tests)

    def clauses(self, clauses: Iterable[Clause], builder: Builder) -> Value:
        test: Value = TRUE
        for clause in clauses:
            alternatives: list[Value] = [self._inequality(each, builder) for each in sorted(clause, key=repr)]
            test = builder.binary("and", test, reduce(partial(builder.binary, "or"), alternatives))
        return test

    def address(self, address: Polynomial, builder: Builder) -> Value:
        """From frozen values, so that it is never poison."""
        (base,) = address.pointers.symbols
        number = self._product((base,))
        assert isinstance(number, Instruction)
        return builder.address(I8, number.operands[0], self.value(address - address.pointers))

    def value(self, polynomial: Polynomial, type: Type = I64) -> Value:
        polynomial = polynomial.wrapped(WORD_BITS)
        if polynomial.constant is not None:
            return const_int(type, polynomial.offset)
        if polynomial not in self._sums:
            (monomial, factor), *rest = polynomial.terms.items()
            term = self._scaled(monomial, factor)
            self._sums[polynomial] = self._builder.binary("add", self.value(Polynomial(rest)), term) if rest else term
        return self._sums[polynomial] if type is I64 else self._builder.cast("trunc", self._sums[polynomial], type)

    def _equality(self, distances: Clause, builder: Builder) -> Value:
        tests: list[Value] = [builder.icmp("eq", self.value(each), 0) for each in sorted(distances, key=repr)]
        return reduce(partial(builder.binary, "or"), tests)

    def _inequality(self, polynomial: Polynomial, builder: Builder) -> Instruction:
        if distance := polynomial.pointers:
            return builder.icmp("sge", self.value(distance), self.value(distance - polynomial))
        return builder.icmp("sge", self.value(polynomial), 0)

    def _scaled(self, monomial: Monomial, factor: int) -> Value:
        if not monomial:
            return const_int(I64, factor)
        return self._product(monomial) if factor == 1 else self._builder.binary("mul", self._product(monomial), factor)

    def _product(self, monomial: Monomial) -> Value:
        if monomial not in self._products:
            if len(monomial) == 1:
                self._products[monomial] = self._parameter(monomial[0])
            else:
                factors = self._product(monomial[:-1]), self._product(monomial[-1:])
                self._products[monomial] = self._builder.binary("mul", *factors)
        return self._products[monomial]

    def _parameter(self, name: str) -> Value:
        builder = self._builder
        if name == ERRNO:
            return builder.cast("ptrtoint", errno_address(builder), I64)
        value = self._nest.parameters[name]
        if isinstance(value, Instruction) and value in self._nest.invariant_loads.values():
            frozen = builder.freeze(builder.load(value.type, self._copy(value.operands[0]), value.align))
        else:
            frozen = builder.freeze(self._copy(value))
        return frozen if frozen.type is I64 else builder.cast("ptrtoint" if frozen.type is PTR else "zext", frozen, I64)


def advanced(builder: Builder, start: Value, steps: Value, step: Value) -> Value:
    offset = builder.binary("mul", steps, step)
    if start.type is PTR:
        return builder.address(I8, start, offset)
    return builder.binary("add", start, offset if start.type is I64 else builder.cast("trunc", offset, start.type))
