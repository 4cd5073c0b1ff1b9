"""Floating point in every format against exact rationals, and the results that LLVM leaves open."""

import math
import operator
import random
from fractions import Fraction

import pytest

from burnish.ir.parser import parse_module
from burnish.ir.types import DOUBLE, FLOAT, HALF, I8, I64
from burnish.semantics.concrete import INTEGERS, Word, float_function
from burnish.semantics.formats import FORMATS, Float
from burnish.semantics.operations import apply, operation_of
from burnish.semantics.softfloat import Arithmetic
from burnish.semantics.symbolic import Terms
from burnish.semantics.table import Lane, Operation
from burnish.smt.solver import Answer
from burnish.toolchain.llvm import canonicalise
from tests.semantics.samples import sample_float, sample_integer

RATIONAL = {
    "fadd": (2, operator.add),
    "fsub": (2, operator.sub),
    "fmul": (2, operator.mul),
    "fdiv": (2, operator.truediv),
    "frem": (2, lambda a, b: a - b * math.trunc(a / b)),
    "fma": (3, lambda a, b, c: a * b + c),
    "floor": (1, math.floor),
    "ceil": (1, math.ceil),
    "roundeven": (1, round),
}


def rational(format, magnitude):
    exponent, fraction = divmod(magnitude, 1 << format.fraction_bits)
    significand = fraction + (bool(exponent) << format.fraction_bits)
    return significand * Fraction(2) ** (max(exponent, 1) - format.bias - format.fraction_bits)


def assert_nearest(result, exact):
    """Infinity counts as the next power of two, which is how IEEE 754 rounds toward it."""
    format, magnitude = result.format, result.magnitude.value
    assert magnitude <= format.infinity
    assert exact == 0 or result.negative == (exact < 0)
    error = abs(rational(format, magnitude) - abs(exact))
    for neighbour in {max(magnitude - 1, 0), min(magnitude + 1, format.infinity)} - {magnitude}:
        other = abs(rational(format, neighbour) - abs(exact))
        assert error < other or (error == other and magnitude % 2 == 0)


@pytest.mark.parametrize("type", FORMATS, ids=str)
def test_arithmetic_is_correctly_rounded(type):
    generator = random.Random(type.bits)
    for name, (count, exact) in RATIONAL.items():
        for _ in range(60 if type.bits <= 64 else 15):
            floats = [Float(INTEGERS, type, Word(sample_float(generator, type), type.bits)) for _ in range(count)]
            if any(a.is_nan or a.is_infinite for a in floats) or (name in ("fdiv", "frem") and floats[1].is_zero):
                continue
            result = Arithmetic(name, type, type).exactly(INTEGERS, *(a.bits for a in floats))
            numbers = [rational(a.format, a.magnitude.value) * (-1 if a.negative else 1) for a in floats]
            assert_nearest(Float(INTEGERS, type, result), exact(*numbers))


@pytest.mark.parametrize("type", [FLOAT, DOUBLE], ids=str)
def test_the_fast_path_gives_the_same_bits(type):
    generator = random.Random(3)
    shapes = [(name, type, type, 2) for name in ("fadd", "fsub", "fmul", "fdiv", "frem")]
    shapes += [(name, type, type, 1) for name in ("sqrt", "floor", "ceil", "ftrunc", "rint")]
    shapes += [("fptrunc", DOUBLE, FLOAT, 1), ("fpext", FLOAT, DOUBLE, 1), ("fptosi", type, I8, 1)]
    shapes += [("sitofp", I64, type, 1), ("uitofp", I64, type, 1), ("fptosi", type, I64, 1)]
    for name, source, target, count in shapes:
        operation = Arithmetic(name, source, target)
        for _ in range(50):
            values = [
                sample_integer(generator, 64) if source is I64 else sample_float(generator, source)
                for _ in range(count)
            ]
            exact = operation.exactly(INTEGERS, *(Word(value, source.bits) for value in values))
            assert float_function(operation)(*values) == exact.value, (operation, values)


def outcomes(name, *operands, flags=""):
    """Every result that the table allows on `half` operands."""
    alg = Terms()
    op = Operation(name, HALF, (HALF,) * len(operands), frozenset(flags.split()))
    (lane,) = apply(alg, op, [(Lane(alg.const(operand, 16), alg.false),) for operand in operands]).lanes
    solver, found = alg.solver(), set()
    if solver.check(lane.poison) is Answer.SAT:
        return "poison"
    while solver.check(*(alg.not_(alg.equals(lane.value, value)) for value in found)) is Answer.SAT:
        found.add(solver.value(lane.value))
    return found


ONE, INFINITY, QUIET, SIGN = 0x3C00, 0x7C00, 0x7E00, 0x8000


def either_sign(*magnitudes):
    return {sign | magnitude for sign in (0, SIGN) for magnitude in magnitudes}


def test_a_nan_has_either_sign_and_no_payload_or_an_operands():
    assert outcomes("fdiv", 0, 0) == either_sign(QUIET)
    assert outcomes("fadd", INFINITY | 1, QUIET | 2) == either_sign(QUIET, INFINITY | 1, QUIET | 1, QUIET | 2)
    assert outcomes("fneg", INFINITY | 1) == {SIGN | INFINITY | 1}


def test_minnum_may_take_a_signalling_nan_for_a_quiet_one():
    assert outcomes("minnum", QUIET, ONE) == {ONE}
    assert outcomes("minnum", INFINITY | 1, ONE) == {ONE} | either_sign(QUIET, INFINITY | 1, QUIET | 1)
    assert outcomes("minnum", 0, SIGN) == {SIGN}


def test_fmuladd_is_fused_or_not():
    assert outcomes("fmuladd", ONE + 1, ONE + 1, SIGN | ONE + 2) == {0, 0x0010}


def test_fast_math_flags_make_poison_and_free_the_sign_of_zero():
    assert outcomes("fdiv", 0, 0, flags="nnan") == outcomes("fdiv", ONE, INFINITY, flags="ninf") == "poison"
    assert outcomes("fdiv", ONE, 0, flags="nnan") == {INFINITY}
    assert outcomes("fdiv", ONE, 0, flags="nsz") == either_sign(INFINITY)
    assert outcomes("fsub", ONE, ONE, flags="nsz") == either_sign(0)


@pytest.mark.parametrize(
    ("type", "attributes", "is_modelled"),
    [
        ("float", '"denormal-fp-math"="ieee,ieee"', True),
        ("float", '"denormal-fp-math"="preserve-sign"', False),
        ("float", "strictfp", False),
        ("ppc_fp128", "", False),
    ],
)
def test_only_the_default_environment_is_in_the_table(type, attributes, is_modelled):
    text = f"define {type} @f({type} %x) {attributes} {{\n%r = fadd {type} %x, %x\nret {type} %r\n}}"
    instruction = parse_module(canonicalise(text)).functions["f"].entry.instructions[0]
    assert (operation_of(instruction) is not None) == is_modelled
