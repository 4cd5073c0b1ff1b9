import pytest

from burnish.checker.straightline.loops import lift_loop
from burnish.checker.witness import Rejected, check
from burnish.ir.cfg import CFG
from burnish.passes.closed_forms.rewrite import close
from burnish.semantics.expressions import build
from tests.support.compile import ir_to_module

#: Counts trailing zeros onto a total, and runs for ever on 0.
LOOP = """
define i32 @f(i32 %word, i32 %start) {attribute} {{
entry:
  br label %loop
loop:
  %x = phi i32 [ %word, %entry ], [ %half, %loop ]
  %n = phi i32 [ %start, %entry ], [ %more, %loop ]
  %half = lshr i32 %x, 1
  %more = add i32 %n, 1
  %odd = trunc i32 %x to i1
  br i1 %odd, label %done, label %loop
done:
  ret i32 %n
}}
"""


def closed(form, attribute="mustprogress"):
    cfg = CFG(ir_to_module(LOOP.format(attribute=attribute)).functions["f"])
    lifted = lift_loop(cfg, cfg.loops[0])
    return cfg.function, close(cfg, cfg.loops[0].header, lifted, [form(lifted.loop.word)]).steps


def trailing_zeros(x):
    return build("cttz", x)


def test_the_right_form_is_proved():
    source, steps = closed(trailing_zeros)
    check(source, steps)
    assert not CFG(steps[0].target).loops


def test_a_loop_that_may_run_for_ever_must_stay():
    with pytest.raises(Rejected, match="more iterations"):
        check(*closed(trailing_zeros, attribute=""))


@pytest.mark.parametrize(
    "form",
    [
        lambda x: build("select", build("eq", x, 0x12345000), 0, trailing_zeros(x)),
        lambda x: build("cttz", build("and", x, 0x7FFFFFFF)),
        lambda x: build("add", build("sub", trailing_zeros(x), 1, flags=["nuw"]), 1),
    ],
    ids=["one word", "the top bit", "poison"],
)
def test_a_form_that_is_wrong_anywhere(form):
    with pytest.raises(Rejected, match="wrong for some word"):
        check(*closed(form))


@pytest.mark.parametrize(("opcode", "wrong"), [("add", "sub"), ("freeze", "bitcast")])
def test_the_total_and_the_freeze_are_needed(opcode, wrong):
    source, steps = closed(trailing_zeros)
    next(item for item in steps[0].target.instructions() if item.opcode == opcode).opcode = wrong
    with pytest.raises(Rejected):
        check(source, steps)
