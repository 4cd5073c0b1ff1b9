"""Where rules fire, and where they must not."""

import subprocess
import sys

import pytest

from burnish.checker.straightline.goal import ALL_BITS
from burnish.checker.straightline.prover import unknown_lane
from burnish.ir.builder import Builder
from burnish.ir.module import Module
from burnish.ir.printer import print_function
from burnish.ir.types import VOID, FunctionType, IntType
from burnish.options import Options
from burnish.pass_manager import Context, run_passes
from burnish.passes import peephole
from burnish.rules.loading import built_in_rules
from burnish.rules.model import is_constant_name
from burnish.rules.rewriting import emit_expression
from burnish.semantics.expressions import Evaluation, build, folded, literal
from burnish.semantics.symbolic import Terms
from burnish.smt.solver import Answer
from burnish.toolchain import llvm
from tests.support.cli import burnish_process
from tests.support.compile import ir_to_module, run_program, write

RULES = """burnish-rules 1
rule ceil-half
  width N = 8 32
  from  add(lshr(x, 1), and(x, 1))
  to    sub(x, lshr(x, 1))
rule undone
  width N = 32
  from  add(uadd.sat(x, C), sub(0, C))
  to    umin(x, xor(C, -1))
rule remainder
  width N = 32
  from  srem(x, C)
  given sge(x, 0)
  if    eq(ctpop(C), 1)
  to    and(x, sub(C, 1))
rule increment-is-greater
  width N = 32
  from  sgt(add[nsw](x, 1), x)
  to    1
rule sign-is-not-read
  width N = 32
  from  abs(x)
  read  1
  to    x
rule carry
  width N = 32
  from  uadd.with.overflow(x, 1)
  to    eq(x, -1)
"""


@pytest.fixture(scope="module")
def rules_file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("rules"), "my.rules", RULES)


def fired(module, *files):
    remarks = run_passes(Context(module, Options(rules_files=files)), [peephole.run], module.definitions()).remarks
    assert all(remark.applied for remark in remarks)
    llvm.canonicalise(str(module))
    return [remark.message.split("'")[1] for remark in remarks]


def function(body, signature="i32 @f(i32 noundef %x, ptr %p)"):
    return ir_to_module(f"define {signature} {{\n" + body.replace(";", "\n") + "\n}")


HALVES = "%h = lshr i32 %x, 1; %o = and i32 %x, 1;"
REMAINDER = "br i1 %c, label %no, label %yes; no: ret i32 0; yes: %r = srem i32 %x, {}; ret i32 %r"
CARRY = "%s = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %x, i32 1); %c = extractvalue {i32, i1} %s, 1;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (HALVES + "%r = add i32 %h, %o; ret i32 %r", ["ceil-half"]),
        (HALVES + "%r = add nuw i32 %o, %h; ret i32 %r", ["ceil-half"]),
        (HALVES + "store i32 %h, ptr %p; %r = add i32 %h, %o; ret i32 %r", ["ceil-half"]),
        (HALVES + "store i32 %o, ptr %p; %r = add i32 %h, %o; ret i32 %r", []),
        ("%a = call i32 @llvm.uadd.sat(i32 %x, i32 9); %r = add i32 %a, -9; ret i32 %r", ["undone"]),
        ("%a = call i32 @llvm.uadd.sat(i32 %x, i32 9); %r = add i32 %a, -8; ret i32 %r", []),
        ("%c = icmp slt i32 %x, 0;" + REMAINDER.format(8), ["remainder"]),
        ("%c = icmp slt i32 %x, 0;" + REMAINDER.format(6), []),
        ("%c = icmp sge i32 %x, 0;" + REMAINDER.format(8), []),
        (
            "%a = add nsw i32 %x, 1; %c = icmp slt i32 %x, %a; %r = sext i1 %c to i32; ret i32 %r",
            ["increment-is-greater"],
        ),
        ("%a = add i32 %x, 1; %c = icmp slt i32 %x, %a; %r = sext i1 %c to i32; ret i32 %r", []),
        ("%a = call i32 @llvm.abs(i32 %x, i1 false); %r = and i32 %a, 1; ret i32 %r", ["sign-is-not-read"]),
        ("%a = call i32 @llvm.abs(i32 %x, i1 false); %r = and i32 %a, 3; ret i32 %r", []),
        (CARRY + "%r = sext i1 %c to i32; ret i32 %r", ["carry"]),
    ],
)
def test_a_rule_fires_just_where_it_matches_and_gains(rules_file, body, expected):
    assert fired(function(body), rules_file) == expected


def test_a_rule_does_not_fire_at_a_width_that_it_does_not_list(rules_file):
    body = (HALVES + "%r = add i32 %h, %o; ret i32 %r").replace("i32", "i16")
    assert fired(function(body, "i16 @f(i16 %x)"), rules_file) == []


def test_an_input_that_may_be_undef_is_frozen_and_dead_code_goes(rules_file):
    module = function(HALVES + "%r = add i32 %h, %o; ret i32 %r", "i32 @f(i32 %x)")
    assert fired(module, rules_file) == ["ceil-half"]
    assert [item.opcode for item in module.functions["f"].instructions()] == ["freeze", "lshr", "sub", "ret"]


def test_a_flag_that_the_rule_does_not_know_is_not_carried_into_the_result(rules_file):
    module = function("%h = lshr exact i32 %x, 1; %o = and i32 %x, 1; %r = add i32 %h, %o; ret i32 %r")
    assert fired(module, rules_file) == ["ceil-half"]
    assert "sub i32 %x" in print_function(module.functions["f"])


def test_one_result_feeds_the_next_firing(rules_file):
    again = "%h2 = lshr i32 %r, 1; %o2 = and i32 %r, 1; %r2 = add i32 %h2, %o2; ret i32 %r2"
    assert fired(function(HALVES + "%r = add i32 %h, %o;" + again), rules_file) == ["ceil-half"] * 2


def constants_for(rule, widths):
    """Ordinary values, all different, that meet the rule's preconditions."""
    terms = Terms()
    symbols = {term: term.at(widths, {}) for term in rule.terms() if is_constant_name(term.name)}
    run = Evaluation(terms, {node: unknown_lane(terms, node) for node in rule.goal(widths).inputs})
    solver = terms.solver()
    solver.add(rule.goal(widths).is_reached(run), terms.not_(run.of(rule.goal(widths).source).poison))
    solver.add(*(terms.to_condition(run.of(build("ugt", node, 1)).value) for node in symbols.values()), terms.true)
    assert solver.check() is Answer.SAT
    return {term: literal(solver.value(run.of(node).value), node.bits) for term, node in symbols.items()}


@pytest.mark.parametrize("rule", built_in_rules(), ids=lambda rule: rule.name)
def test_every_built_in_rule_fires(rule):
    widths = max(rule.instances(), key=lambda each: sum(each.values()))
    constants = constants_for(rule, widths)
    variables = list(dict.fromkeys(term.at(widths, {}) for term in rule.terms() if term.is_variable))
    module, source = Module(), folded(rule.pattern.at(widths, constants))
    target = module.declare("f", FunctionType(IntType(source.bits), tuple(IntType(x.bits) for x in variables), False))
    builder, values = Builder(target.add_block()), dict(zip(variables, target.arguments, strict=True))
    for guard in rule.guards:
        condition = emit_expression(builder, folded(guard.at(widths, constants)), values)
        builder.call(module.declare("llvm.assume", FunctionType(VOID, (IntType(1),), False)), condition)
    result = emit_expression(builder, source, values)
    builder.ret(result if rule.demanded == ALL_BITS else builder.binary("and", result, rule.demanded))
    assert rule.name in fired(ir_to_module(str(module)))


def test_the_solver_is_not_imported_where_nothing_fires():
    script = f"""
import sys
from burnish.ir.parser import parse_module
from burnish.pass_manager import Context, run_passes
from burnish.options import Options
from burnish.passes import peephole
module = parse_module({str(function(HALVES + "%r = mul i32 %h, %o; ret i32 %r"))!r})
assert not run_passes(Context(module, Options()), [peephole.run], module.definitions()).remarks
assert not {{"bitwuzla", "numpy", "llvmlite", "egglog"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_cc_applies_a_file_and_refuses_a_wrong_one(tmp_path, rules_file):
    source = "unsigned up(unsigned x) { return (x & 1) + (x >> 1); }\nint main(int n, char **v) { return up(n + 12); }"
    words = ["cc", "-O2", "-Rburnish", write(tmp_path, "up.c", source), "-o", tmp_path / "up"]
    wrong = write(tmp_path, "wrong.rules", RULES.replace("sub(x, lshr(x, 1))", "lshr(add(x, 1), 1)"))
    refused = burnish_process(*words, f"-fburnish-rules={wrong}")
    assert refused.status == 1 and not (tmp_path / "up").exists()
    assert (
        "wrong.rules:2: error: the rule 'ceil-half' is not proved with N = 8: it is wrong for x = 255" in refused.stderr
    )
    built = burnish_process(*words, f"-fburnish-rules={rules_file}")
    assert "up.c:1:" in built.stderr and "the rule 'ceil-half'" in built.stderr
    assert run_program(tmp_path / "up").returncode == 7
