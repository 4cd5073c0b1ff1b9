"""Every entry of the table, in both algebras, against LLVM's JIT."""

import ctypes
import itertools
import random
import re

import pytest

from burnish.ir.parser import parse_module
from burnish.ir.types import X86_FP80, FloatType, IntType
from burnish.semantics import generic_intrinsics  # noqa: F401 - importing it fills the table
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.formats import FORMATS, Float
from burnish.semantics.operations import apply, operation_of
from burnish.semantics.symbolic import Terms
from burnish.semantics.table import MEANINGS, Lane, Operation, lane_types
from burnish.smt.solver import Answer
from burnish.toolchain.jit import Jit
from burnish.toolchain.llvm import canonicalise
from tests.semantics.samples import sample_float, sample_integer

SLOT = 16
COMPARISONS = [sign + relation for sign in "us" for relation in ("lt", "le", "gt", "ge")] + ["eq", "ne"]
FLOAT_COMPARISONS = [order + relation for order in "ou" for relation in ("lt", "le", "gt", "ge", "eq", "ne")]


def call(name, result, *operands, constant=""):
    arguments = ", ".join([f"{type} %{index}" for index, type in enumerate(operands)] + [constant] * bool(constant))
    return result, operands, f"call {result} @llvm.{name}({arguments})"


def binary(opcode, type, result=None):
    return result or type, (type, type), f"{opcode} {type} %0, %1"


def cast(opcode, source, target):
    return target, (source,), f"{opcode} {source} %0 to {target}"


def integer_cases():
    for type in ("i1", "i7", "i32", "i64"):
        for opcode in ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"]:
            yield binary(opcode, type)
        yield from (binary(f"icmp {predicate}", type, "i1") for predicate in COMPARISONS)
        yield from (cast("zext", type, "i65"), cast("sext", type, "i65"), cast("trunc", "i65", type))
    for type in ("i7", "i32", "<2 x i16>"):
        for name in [sign + name for sign in "us" for name in ("min", "max", "add.sat", "sub.sat", "shl.sat")]:
            yield call(name, type, type, type)
        yield from (call(name, type, type, constant="i1 false") for name in ("abs", "ctlz", "cttz"))
        yield from (call(name, type, type) for name in ("ctpop", "bitreverse"))
        yield from (call(name, type, type, type, type) for name in ("fshl", "fshr"))
    for type, sign in itertools.product(("i7", "i64"), "us"):
        yield call(f"{sign}cmp", "i8", type, type)
        yield from (call(f"{sign}{op}.with.overflow", f"{{{type}, i1}}", type, type) for op in ("add", "sub", "mul"))
    yield call("bswap", "i48", "i48")


def vector_cases():
    vector, pair = "<4 x i8>", "{i8, [2 x i16]}"
    yield vector, ("<4 x i1>", vector, vector), f"select <4 x i1> %0, {vector} %1, {vector} %2"
    yield vector, ("i1", vector, vector), f"select i1 %0, {vector} %1, {vector} %2"
    yield "i8", (vector, "i3"), f"extractelement {vector} %0, i3 %1"
    yield vector, (vector, "i8", "i3"), f"insertelement {vector} %0, i8 %1, i3 %2"
    yield "<3 x i8>", (vector, vector), f"shufflevector {vector} %0, {vector} %1, <3 x i32> <i32 6, i32 0, i32 3>"
    yield "i16", (pair,), f"extractvalue {pair} %0, 1, 1"
    yield pair, (pair, "i16"), f"insertvalue {pair} %0, i16 %1, 1, 0"
    yield from (cast("bitcast", vector, type) for type in ("i32", "<2 x i16>", "float"))
    yield cast("bitcast", "<3 x i16>", "<6 x i8>")
    yield call("vector.reverse", vector, vector)
    for name in ["add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax"]:
        yield call(f"vector.reduce.{name}", "i8", vector)
    yield from (call(f"vector.reduce.{name}", "float", "float", "<4 x float>") for name in ("fadd", "fmul"))
    for name in ("fmin", "fmax", "fminimum", "fmaximum"):
        yield call(f"vector.reduce.{name}", "float", "<4 x float>")


def float_cases():
    for type in ("float", "double", "x86_fp80"):
        yield from (binary(opcode, type) for opcode in ("fadd", "fsub", "fmul", "fdiv", "frem"))
        yield from (binary(f"fcmp {name}", type, "i1") for name in [*FLOAT_COMPARISONS, "ord", "uno", "true"])
        yield type, (type,), f"fneg {type} %0"
        for name in ["fabs", "sqrt", "floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint"]:
            yield call(name, type, type)
        yield from (call("copysign", type, type, type), call("fma", type, type, type, type))
        yield from (call("is.fpclass", "i1", type, constant=f"i32 {mask}") for mask in (0x155, 0x266, 0x78, 0x380))
        for integer, sign in itertools.product(("i8", "i64"), "us"):
            yield from (cast(f"{sign}itofp", integer, type), cast(f"fpto{sign}i", type, integer))
            yield call(f"fpto{sign}i.sat", integer, type)
    for name in ("minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"):
        yield call(name, "double", "double", "double")
    yield from (call("fmuladd", "float", "float", "float", "float"), call("canonicalize", "float", "float"))
    for narrow, wide in itertools.combinations(("float", "double", "x86_fp80"), 2):
        yield from (cast("fpext", narrow, wide), cast("fptrunc", wide, narrow))


def rarer_cases():
    vector, half = "<4 x i8>", "<2 x i8>"
    yield call("vector.extract", half, vector, constant="i64 2")
    yield call("vector.insert", vector, vector, half, constant="i64 2")
    yield from (call(f"vector.splice.{side}", vector, vector, vector, constant="i32 1") for side in ("left", "right"))
    yield call("vector.interleave2", vector, half, half)
    yield call("vector.deinterleave2", f"{{{half}, {half}}}", vector)
    yield from (call("stepvector", vector), call("clmul", "i16", "i16", "i16"))
    yield call("get.active.lane.mask", "<4 x i1>", "i8", "i8")
    yield call("experimental.cttz.elts", "i32", "<4 x i1>", constant="i1 false")
    for type in ("float", "double", "x86_fp80"):
        yield from (call("ldexp", type, type, "i32"), call("frexp", f"{{{type}, i32}}", type))
        yield call("modf", f"{{{type}, {type}}}", type)
        yield from (call(name, "i64", type) for name in ("lround", "llround", "lrint", "llrint"))


CASES = [*integer_cases(), *vector_cases(), *float_cases(), *rarer_cases()]


def definition(index, result, operands, text):
    return f"define {result} @op{index}({', '.join(operands)}) {{\n%r = {text}\nret {result} %r\n}}\n"


def lane_paths(type):
    """For each lane, the instruction suffix (element or value) and the indices that reach it."""
    if hasattr(type, "fields") or str(type).startswith("["):
        members = getattr(type, "fields", None) or [type.element] * type.count
        return [("value", f", {place}{path}") for place, member in enumerate(members) for _, path in lane_paths(member)]
    return [("element", f", i32 {place}") for place in range(type.count)] if hasattr(type, "count") else [("", "")]


def wrapper(function):
    """A function that reads the operands' lanes from a buffer, and writes the result's lanes over them."""
    lines, arguments, slots = [], [], itertools.count()
    header = f"define void @run_{function.name}(ptr %b) {{\n"
    for argument in function.arguments:
        built = "poison"
        for (kind, path), lane in zip(lane_paths(argument.type), lane_types(argument.type), strict=True):
            slot = next(slots)
            lines += [f"%p{slot} = getelementptr i8, ptr %b, i64 {slot * SLOT}", f"%l{slot} = load i128, ptr %p{slot}"]
            lines += [f"%t{slot} = trunc i128 %l{slot} to i{lane.bits}"]
            lines += [f"%s{slot} = bitcast i{lane.bits} %t{slot} to {lane}"]
            lines += [f"%v{slot} = insert{kind} {argument.type} {built}, {lane} %s{slot}{path}"] * bool(kind)
            built = f"%v{slot}" if kind else f"%s{slot}"
        arguments.append(f"{argument.type} {built}")
    result = function.result_type
    lines.append(f"%r = call {result} @{function.name}({', '.join(arguments)})")
    if function.entry.instructions[0].callee and "deinterleave" in function.entry.instructions[0].callee:
        return header + "\n".join(lines + stores_of_vectors(result)) + "\nret void\n}\n"
    for slot, ((kind, path), lane) in enumerate(zip(lane_paths(result), lane_types(result), strict=True)):
        lines += [f"%e{slot} = extract{kind} {result} %r{path}"] * bool(kind)
        lines += [f"%o{slot} = bitcast {lane} {f'%e{slot}' if kind else '%r'} to i{lane.bits}"]
        lines += [f"%w{slot} = zext i{lane.bits} %o{slot} to i128"]
        lines += [f"%q{slot} = getelementptr i8, ptr %b, i64 {slot * SLOT}", f"store i128 %w{slot}, ptr %q{slot}"]
    return header + "\n".join(lines) + "\nret void\n}\n"


def stores_of_vectors(result):
    """Of a struct of vectors, each lane to a slot."""
    lines = []
    for place, field in enumerate(result.fields):
        wide = f"<{field.count} x i128>"
        lines += [f"%e{place} = extractvalue {result} %r, {place}", f"%w{place} = zext {field} %e{place} to {wide}"]
        lines += [f"%q{place} = getelementptr {wide}, ptr %b, i64 {place}"]
        lines += [f"store {wide} %w{place}, ptr %q{place}, align 1"]
    return lines


class Entry:
    def __init__(self, jit, function):
        self.instruction = function.entry.instructions[0]
        self.op = operation_of(self.instruction)
        self.run = jit.function(f"run_{function.name}", None, ctypes.c_void_p)

    def sample(self, generator):
        operands = [
            [
                sample_float(generator, lane) if lane in FORMATS else sample_integer(generator, lane.bits)
                for lane in lanes
            ]
            for lanes in map(lane_types, self.op.operand_types)
        ]
        if self.op.name == "is.fpclass":
            operands[1] = [self.instruction.arguments[1].value]
        return operands

    def native(self, operands):
        data = b"".join(lane.to_bytes(SLOT, "little") for operand in operands for lane in operand)
        buffer = (ctypes.c_longdouble * 16).from_buffer_copy(data.ljust(16 * SLOT, b"\0"))
        self.run(buffer)
        count = len(lane_types(self.op.type))
        return [int.from_bytes(bytes(buffer)[slot * SLOT :][:SLOT], "little") for slot in range(count)]

    def apply(self, alg, operands):
        inputs = [
            tuple(
                Lane(alg.const(value, lane.bits), alg.false)
                for value, lane in zip(values, lane_types(type), strict=True)
            )
            for values, type in zip(operands, self.op.operand_types, strict=True)
        ]
        return apply(alg, self.op, inputs)

    def is_left_open(self, operands):
        """Where native code has its own way: fusing, and C's `fmin` on zeros and signalling NaNs."""
        if self.op.name not in ("minnum", "maxnum", "vector.reduce.fmin", "vector.reduce.fmax"):
            return self.op.name == "fmuladd"
        floats = [Float(INTEGERS, self.op.type, Word(lane, self.op.bits)) for operand in operands for lane in operand]
        return sum(a.is_zero for a in floats) > 1 or any(a.is_signalling for a in floats)


@pytest.fixture(scope="module")
def entries():
    text = canonicalise("".join(definition(index, *case) for index, case in enumerate(CASES)))
    functions = list(parse_module(text).definitions())
    jit = Jit(text + "".join(map(wrapper, functions)), level=1)
    return [Entry(jit, function) for function in functions]


def is_nan(type, bits):
    return isinstance(type, FloatType) and Float(INTEGERS, type, Word(bits, type.bits)).is_nan


def test_the_cases_cover_the_table(entries):
    """x86 cannot compile some, which have tests of their own. So have the targets' intrinsics."""
    apart = re.compile(r"x86\.|aarch64\.|fptrunc\.round|.*last\.active|vector\.(de)?interleave[3-8]")
    assert {entry.op.name for entry in entries} == {name for name in MEANINGS if not apart.match(name)}


def test_the_last_active_lane_is_extracted():
    def lanes(bits, *values):
        return tuple(Lane(Word(value, bits), False) for value in values)

    op = Operation("experimental.vector.extract.last.active", None, ())
    for mask, expected in [((1, 1, 0), 6), ((0, 0, 1), 7), ((0, 0, 0), 9)]:
        assert apply(INTEGERS, op, [lanes(8, 5, 6, 7), lanes(1, *mask), lanes(8, 9)]).lanes == lanes(8, expected)


def test_three_vectors_interleave_as_in_the_language_reference():
    rows = [tuple(Lane(Word(value, 32), False) for value in row) for row in ((0, 3), (1, 4), (2, 5))]
    whole = MEANINGS["vector.interleave3"](INTEGERS, None, *rows).lanes
    assert [lane.value.value for lane in whole] == list(range(6))
    assert apply(INTEGERS, Operation("vector.deinterleave3", None, ()), [whole]).lanes == sum(rows, ())


def test_concrete_values_are_those_of_native_code(entries):
    generator = random.Random(1)
    for entry in entries:
        for _ in range(24):
            operands = entry.sample(generator)
            result = entry.apply(INTEGERS, operands)
            if result.undefined or entry.is_left_open(operands):
                continue
            for lane, type, bits in zip(result.lanes, lane_types(entry.op.type), entry.native(operands), strict=True):
                agree = lane.value.value == bits or (is_nan(type, bits) and is_nan(type, lane.value.value))
                assert lane.poison or agree, (entry.op, operands)


def test_solver_terms_allow_what_concrete_and_native_code_give(entries):
    generator = random.Random(2)
    for entry in entries:
        alg = Terms()
        for _ in range(1 if entry.op.type is X86_FP80 else 3):
            operands = entry.sample(generator)
            concrete, symbolic = entry.apply(INTEGERS, operands), entry.apply(alg, operands)
            facts = [symbolic.undefined if concrete.undefined else alg.not_(symbolic.undefined)]
            for ours, theirs in zip(concrete.lanes, symbolic.lanes, strict=True) if not concrete.undefined else ():
                same = alg.all(alg.not_(theirs.poison), alg.equals(theirs.value, ours.value.value))
                facts.append(theirs.poison if ours.poison else same)
            if entry.op.name == "fmuladd" and not is_nan(entry.op.type, native := entry.native(operands)[0]):
                assert alg.solver().check(alg.equals(symbolic.lanes[0].value, native)) is Answer.SAT
            assert alg.solver().check(*facts) is Answer.SAT, (entry.op, operands)
            if isinstance(entry.op.type.scalar, IntType) and not re.fullmatch("l+(round|rint)", entry.op.name):
                assert not alg.choices
