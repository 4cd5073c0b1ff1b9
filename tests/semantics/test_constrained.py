"""Constrained floating point against the processor: the result in each rounding mode, and the exceptions raised."""

import ctypes
import platform
from random import Random

import pytest

from burnish.semantics.concrete import INTEGERS, Word, fold
from burnish.semantics.constrained import constrained_of, raises_nothing, result_in
from burnish.semantics.formats import FORMATS, Float, Rounding
from burnish.semantics.operations import operands_of, operation_of
from burnish.semantics.table import Lane
from burnish.toolchain.jit import Jit
from tests.semantics.samples import sample_float, sample_integer
from tests.support.compile import ir_to_module

X86_MODES = {Rounding.NEAREST: 0, Rounding.DOWN: 0x400, Rounding.UP: 0x800, Rounding.TO_ZERO: 0xC00}
ALL_EXCEPTIONS = 0x3D
ROUNDED = 'metadata !"round.dynamic", '
D = "double"
CASES = [
    *((name, type, [type] * 2, ROUNDED) for name in ("fadd", "fsub", "fmul", "fdiv") for type in ("float", D)),
    *((name, D, [D], ROUNDED) for name in ("sqrt", "rint", "nearbyint")),
    *((name, D, [D], "") for name in ("floor", "ceil", "trunc", "round")),
    *((name, "i1", [D, D], 'metadata !"ole", ') for name in ("fcmp", "fcmps")),
    ("frem", D, [D, D], ROUNDED),
    ("fma", D, [D, D, D], ROUNDED),
    ("ldexp", D, [D, "i32"], ROUNDED),
    ("fptrunc", "float", [D], ROUNDED),
    ("fpext", D, ["float"], ""),
    ("sitofp", "float", ["i64"], ROUNDED),
]


def runner(index, name, result, operands, settings):
    """It gives the exceptions that the operation raises in the mode, and writes its result over the operands."""
    loads = [f"%p{at} = getelementptr i64, ptr %b, i64 {at}\n%a{at} = load {type}, ptr %p{at}" for at, type in operands]
    arguments = "".join(f"{type} %a{at}, " for at, type in operands) + settings + 'metadata !"fpexcept.strict"'
    return f"""define i32 @run{index}(ptr %b, i32 %mode) strictfp {{
        call i32 @fesetround(i32 %mode) strictfp
        call i32 @feclearexcept(i32 {ALL_EXCEPTIONS}) strictfp
        {chr(10).join(loads)}
        %r = call {result} @llvm.experimental.constrained.{name}({arguments}) strictfp
        store i64 0, ptr %b
        store volatile {result} %r, ptr %b
        %raised = call i32 @fetestexcept(i32 {ALL_EXCEPTIONS}) strictfp
        call i32 @fesetround(i32 0) strictfp
        ret i32 %raised
    }}\n"""


def sampled(random, types):
    values = [sample_float(random, type) if type in FORMATS else sample_integer(random, type.bits) for type in types]
    # A number and its negative cancel, and small whole numbers give exact results.
    if len(types) == 2 and types[0] is types[1] and random.random() < 0.2:
        values[1] = values[0] ^ random.getrandbits(1) << types[0].bits - 1
    return [Word(value, type.bits) for value, type in zip(values, types, strict=True)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86's rounding modes")
def test_results_and_exceptions_are_the_processors():
    text = "".join(f"declare i32 @fe{name}(i32)\n" for name in ("setround", "clearexcept", "testexcept"))
    text += "".join(runner(at, *case[:2], list(enumerate(case[2])), case[3]) for at, case in enumerate(CASES))
    module, random, quiet = ir_to_module(text), Random(3), 0
    jit = Jit(str(module), level=0)
    for function in module.definitions():
        [constrained] = filter(None, map(constrained_of, function.having(("call",))))
        op, run = constrained.operation, jit.function(function.name, ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
        for _ in range(25):
            words = sampled(random, op.operand_types)
            is_quiet = raises_nothing(constrained, words)
            quiet += is_quiet
            for rounding, mode in X86_MODES.items():
                buffer = (ctypes.c_uint64 * 3)(*(word.value for word in words))
                raised = run(buffer, mode)
                [(ours, _)] = result_in(INTEGERS, constrained, rounding, [(Lane(word, False),) for word in words])
                is_nan = op.type in FORMATS and Float(INTEGERS, op.type, ours).is_nan
                assert ours.value == buffer[0] or (is_nan and Float(INTEGERS, op.type, Word(buffer[0], op.bits)).is_nan)
                assert not (is_quiet and raised), (op, words)
    assert quiet > 100


@pytest.mark.parametrize(
    ("mode", "results"),
    [("tonearest", "0 0"), ("tonearestaway", "1 1"), ("upward", "1 0"), ("downward", "0 1"), ("towardzero", "0 0")],
)
def test_a_tie_is_narrowed_as_the_mode_says(mode, results):
    """1 + 2^-11 and its negative lie halfway between two halves."""
    call = '%r{} = call half @llvm.fptrunc.round(float {}, metadata !"round.{}")\n'
    body = "".join(call.format(at, tie, mode) for at, tie in enumerate(["1.00048828125", "-1.00048828125"]))
    calls = ir_to_module(f"define void @f() {{\n{body}ret void\n}}").functions["f"].having(("call",))
    assert " ".join(str(fold(operation_of(each), operands_of(each)).bits & 1) for each in calls) == results
