"""Shows that a floating-point value is finite, given that the numbers which it is loaded from are *moderate*.

    s = 0; for (k...) s += a[k] * b[k]; assert(!isnan(s));

To look at the exponents of `a` and `b` takes a fraction of the time of the sum, and settles the assertion before the
sum is known. Each value gets an exponent `e` with `|value| <= 2 ** e`. Rounding is monotonic in every mode, so it
cannot take a result past a power of two.
"""

from burnish.analysis.polyhedral.body import Body
from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction
from burnish.ir.types import DOUBLE, FLOAT, IntType, Type
from burnish.ir.values import ConstFloat, ConstInt, Value
from burnish.semantics.operations import intrinsic_name, operands_of

#: A sum may have `2 ** TERM_BITS` terms. Their rounding errors then less than double its bound, even in a float.
TERM_BITS = 20
#: The bits of the fraction, and the greatest exponent, which is also the bias.
_FORMATS: dict[Type, tuple[int, int]] = {FLOAT: (23, 127), DOUBLE: (52, 1023)}
#: In the mask of `llvm.is.fpclass`.
_FINITE_CLASSES = 0b0111111000
_TRUE_IF_LESS = ("olt", "ole", "one", "ord", "ult", "ule", "une")
#: With other flags, LLVM may compute by another formula.
_EXACT = frozenset(["contract", "tail", "nneg"])
_DEEPEST = 60
UNBOUNDED = "an assertion on a value that cannot be bounded"


def moderate_exponent(type: Type) -> int:
    """A moderate number is below 2 to this power in magnitude. Products of three can then still be summed."""
    return (_FORMATS[type][1] + 1) // 4


def least_immoderate(type: Type) -> int:
    """As bits. Without its sign, every number that is not moderate has these or greater ones, and so has a NaN."""
    fraction, bias = _FORMATS[type]
    return (moderate_exponent(type) + bias) << fraction


def finiteness_test(test: Value) -> tuple[Value, bool] | None:
    """For such as `isnan`, `isinf` and `isfinite`: the value that is tested, and the outcome if it is finite."""
    if not isinstance(test, Instruction) or not (test.opcode == "fcmp" or intrinsic_name(test) == "is.fpclass"):
        return None
    value, other = operands_of(test)
    if value.type not in _FORMATS:
        return None
    outcome = None
    if isinstance(other, ConstInt):
        outcome = {0: False, _FINITE_CLASSES: True}.get(other.value & _FINITE_CLASSES)
    elif test.predicate in ("ord", "uno") and isinstance(other, ConstFloat) and other.bits == 0:
        outcome = test.predicate == "ord"
    elif isinstance(other, ConstFloat) and test.predicate != "true" and other.bits == _infinity(other.type):
        outcome = test.predicate in _TRUE_IF_LESS
    if isinstance(value, Instruction) and intrinsic_name(value) == "fabs":
        value = value.arguments[0]
    return None if outcome is None else (value, outcome)


def _infinity(type: Type) -> int:
    fraction, bias = _FORMATS[type]
    return (2 * bias + 1) << fraction


class Magnitudes:
    """Of the values of one iteration of a loop."""

    def __init__(self, body: Body) -> None:
        self._loop, self._arrivals = body.loop, body.arrivals
        self._headed = {inner.header: inner for inner in body.inner_loops}
        self._exponents: dict[Value, int] = {}
        self._open: set[Value] = set()
        #: What the bounds rest on: these give only moderate numbers, and these end within `2 ** TERM_BITS` iterations.
        self.loads: list[Instruction] = []
        self.sums: list[Loop] = []

    def exponent(self, value: Value) -> int:
        """Raises Unsupported if the value might not be finite."""
        if value not in self._exponents:
            if value.type not in _FORMATS or value in self._open or len(self._open) > _DEEPEST:
                raise Unsupported(UNBOUNDED)
            self._open.add(value)
            exponent = max(self._derive(value), 0)
            self._open.remove(value)
            if exponent > _FORMATS[value.type][1]:
                raise Unsupported(UNBOUNDED)
            self._exponents[value] = exponent
        return self._exponents[value]

    def _derive(self, value: Value) -> int:
        if isinstance(value, ConstFloat):
            fraction, bias = _FORMATS[value.type]
            return ((value.bits & _infinity(value.type)) >> fraction) - bias + 1
        if not isinstance(value, Instruction) or not self._loop.defines(value) or not value.flags <= _EXACT:
            raise Unsupported(UNBOUNDED)
        operands = operands_of(value)
        match intrinsic_name(value) or value.opcode:
            case "load":
                self.loads.append(value)
                return moderate_exponent(value.type)
            case "fneg" | "fabs" | "fpext" | "fptrunc":
                return self.exponent(operands[0])
            case "sitofp" | "uitofp" if isinstance(operands[0].type, IntType):
                return operands[0].type.bits
            case "select":
                return max(map(self.exponent, operands[1:]))
            case "fmul":
                return sum(map(self.exponent, operands))
            case "fadd" | "fsub":
                return max(map(self.exponent, operands)) + 1
            case "fmuladd" | "fma":
                return max(sum(map(self.exponent, operands[:2])), self.exponent(operands[2])) + 1
            case "phi" if value.block in self._headed:
                return self._sum(value, self._headed[value.block])
            case "phi" if value.block is not self._loop.header:
                return max(self.exponent(each) for each, _ in self._arrivals(value))
        raise Unsupported(UNBOUNDED)

    def _sum(self, phi: Instruction, inner: Loop) -> int:
        """Each iteration adds one term, which does not depend on the total."""
        total = phi.incoming(inner.latches[0])
        if not isinstance(total, Instruction) or not total.flags <= _EXACT:
            raise Unsupported(UNBOUNDED)
        match intrinsic_name(total) or total.opcode, operands_of(total):
            case "fadd" | "fsub", [left, right] if phi in (left, right):
                term = self.exponent(right if left is phi else left)
            case "fmuladd" | "fma", [left, right, addend] if addend is phi:
                term = self.exponent(left) + self.exponent(right)
            case _:
                raise Unsupported(UNBOUNDED)
        self.sums.append(inner)
        start = max(self.exponent(each) for each, source in self._arrivals(phi) if source not in inner)
        return max(start, term + TERM_BITS) + 2
