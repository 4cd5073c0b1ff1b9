"""`burnish superopt` and `-fsuperopt`, as users run them. LLVM's JIT and native runs check the results."""

import ctypes
import random

import pytest

from burnish.analysis.block_frequency import Frequencies
from burnish.ir.cfg import CFG
from burnish.superopt.cost_model import CostModel
from burnish.superopt.harvest import harvest
from burnish.toolchain.jit import Jit
from tests.semantics.samples import sample_integer
from tests.support.cli import burnish, burnish_process
from tests.support.compile import ir_to_module, run_program, write

# Every fragment here is small enough for its search to end by itself, long before the time is up.
LONG = "60"
IR = """
define i32 @f(i32 noundef %x, i32 noundef %n) {
entry:
  %neg = sub i32 0, %x
  %low = and i32 %x, %neg
  %rest = xor i32 %x, %low
  %is.small = icmp ult i32 %n, 16
  br i1 %is.small, label %loop, label %done
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %rest, %entry ], [ %total, %loop ]
  %either = or i32 %sum, %rest
  %both = and i32 %sum, %rest
  %total = add i32 %either, %both
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 9
  br i1 %again, label %loop, label %tail
tail:
  %part = urem i32 %n, 20
  br label %done
done:
  %result = phi i32 [ %rest, %entry ], [ %total, %tail ]
  %extra = phi i32 [ 0, %entry ], [ %part, %tail ]
  %all = xor i32 %result, %extra
  ret i32 %all
}

define i32 @g(i32 noundef %y) {
  %neg = sub i32 0, %y
  %low = and i32 %y, %neg
  %rest = xor i32 %y, %low
  ret i32 %rest
}
"""


@pytest.fixture
def source(tmp_path):
    return write(tmp_path, "in.ll", IR)


def test_fragments_come_hottest_first_with_their_conditions_and_equal_ones_merge():
    module = ir_to_module(IR)
    first, second = (
        {each.root.name: each for each in harvest(Frequencies(CFG(f)), CostModel())} for f in module.definitions()
    )
    assert next(iter(first)) == "total"
    assert repr(first["part"].problem.goal.assumptions) == "(ult(x1, 16),)"
    assert first["rest"].problem == second["rest"].problem


def test_every_fragment_is_replaced_and_the_module_still_computes_the_same(source, tmp_path):
    result = burnish("superopt", source, "-o", tmp_path / "out.ll", "--timeout", LONG, "--json")
    first, second = result.records
    assert result.status == 0 and first["file"] == str(source)
    assert len(first["rewrites"]) == 3 and all(each["proof"] == "rewrite" for each in first["rewrites"])
    assert (second["function"], second["cost_before"], second["cost_after"], second["optimal"]) == ("g", 3, 2, True)
    modules = [Jit(text) for text in (IR, (tmp_path / "out.ll").read_text())]
    old, new = (module.function("f", *[ctypes.c_uint32] * 3) for module in modules)
    generator = random.Random(0)
    for n in range(200):
        x = sample_integer(generator, 32)
        assert old(x, n % 24) == new(x, n % 24)


def test_when_nothing_is_found_it_says_how_far_it_got(tmp_path):
    text = "define i32 @f(i32 %x) {\n%a = add i32 %x, -1\n%b = and i32 %a, %x\nret i32 %b\n}"
    result = burnish("superopt", write(tmp_path, "in.ll", text), "--timeout", LONG)
    assert result.status == 0
    assert "nothing cheaper than 2 cycles" in result.stdout and "optimal among all trees of up to 3" in result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--function", "absent"], "no function called 'absent'"),
        (["--search", "magic"], "magic"),
        (["--target", "nonsense"], "LLVM cannot compile for the target 'nonsense'"),
        (["--cpu", "nonsense"], "LLVM cannot compile for the CPU 'nonsense'"),
        (["--timeout", "0"], "positive number"),
    ],
)
def test_bad_usage(source, words, message):
    result = burnish("superopt", source, *words)
    assert result.status == 2 and message in result.stderr


def test_a_file_that_holds_no_rules_is_not_overwritten(source):
    assert burnish("superopt", source, "--rules", source).status == 2
    assert source.read_text() == IR


def test_a_search_during_one_build_gives_a_rule_for_the_next(tmp_path):
    code = "unsigned up(unsigned x) { return (x & 1) + (x >> 1); }"
    main = "unsigned up(unsigned); int main(void) { return up(13); }"
    files, rules = [write(tmp_path, "up.c", code), write(tmp_path, "main.c", main)], tmp_path / "found.rules"
    words = ["cc", "-O2", "-Rburnish", *files, "-o", tmp_path / "up"]
    searched = burnish_process(*words, f"-fsuperopt={LONG}", f"-fsuperopt-rules={rules}")
    assert "up.c:1:" in searched.stderr and " is now sub(" in searched.stderr
    assert run_program(tmp_path / "up").returncode == 7
    assert "remark: the rule 'add-" in burnish_process(*words, f"-fburnish-rules={rules}").stderr
    assert run_program(tmp_path / "up").returncode == 7
