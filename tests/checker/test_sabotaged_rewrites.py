"""The rewrite rule accepts right replacements, and rejects every way of cheating on one."""

import pytest

from burnish.checker.straightline.lifting import Guard, Lifter
from burnish.checker.witness import Rejected, check
from burnish.ir.builder import Builder
from burnish.ir.edit import remove
from burnish.ir.values import const_int
from burnish.rules.rewriting import ExpressionChange, rewrite
from burnish.semantics.expressions import build, literal
from tests.support.compile import ir_to_module

SOURCE = """
define i32 @f(i32 noundef %x, i32 %y, ptr %p) {
entry:
  %small = icmp ult i32 %x, 8
  %count = call range(i32 0, 4) i32 @llvm.ctpop.i32(i32 %x)
  %masked = select i1 %small, i32 %count, i32 0
  %wide = ashr i32 %y, 4
  %byte = and i32 %wide, 255
  %twice = shl i32 %y, 1
  store i32 %byte, ptr %p
  store i32 %masked, ptr %p
  br i1 %small, label %then, label %join
then:
  %inside = lshr i32 %x, 3
  br label %join
join:
  %merged = phi i32 [ %inside, %then ], [ %twice, %entry ]
  %after = lshr i32 %x, 3
  %later = lshr i32 %x, 3
  %partial = add i32 %merged, %after
  %sum = add i32 %partial, %later
  ret i32 %sum
}
"""


class Case:
    def __init__(self):
        self.function = ir_to_module(SOURCE).functions["f"]
        self.named = {value.name: value for value in (*self.function.arguments, *self.function.instructions())}
        self.through = frozenset(self.function.instructions())
        self.lifter = Lifter(self.through)
        self.x, self.y = (self.lifter.lift(self.named[name]) for name in "xy")

    def step(self, root, expression, guards=(), values=None):
        known = [Guard(self.named["small"], holds) for holds in guards]
        change = ExpressionChange(self.named[root], expression, values or self.lifter.values, self.through, known)
        return rewrite(self.function, [change])

    def rejects(self, step, reason):
        with pytest.raises(Rejected, match=reason):
            check(self.function, [step])


@pytest.fixture
def case():
    return Case()


def test_right_replacements_pass(case):
    check(case.function, [case.step("inside", literal(0, 32), guards=[True])])
    check(case.function, [case.step("wide", build("lshr", case.y, 4))])
    check(case.function, [case.step("twice", build("add", build("freeze", case.y), build("freeze", case.y)))])


def test_a_wrong_value(case):
    case.rejects(case.step("after", build("ashr", case.x, 3)), "wrong for")


def test_a_difference_in_a_bit_that_is_read(case):
    case.rejects(case.step("wide", build("and", build("lshr", case.y, 4), 127)), "wrong for")


def test_a_condition_that_does_not_dominate(case):
    case.rejects(case.step("after", literal(0, 32), guards=[True]), "not known")


def test_a_condition_the_wrong_way_round(case):
    case.rejects(case.step("inside", build("umax", build("lshr", case.x, 3), 1), guards=[False]), "not known")


def test_a_second_use_of_what_may_be_undef(case):
    case.rejects(case.step("twice", build("add", case.y, case.y)), "undef")


def test_a_division_that_the_source_does_not_risk(case):
    zero = build("mul", build("udiv", 1, case.x), 0)
    case.rejects(case.step("after", build("or", build("lshr", case.x, 3), zero)), "wrong for x. = 0")


def test_a_value_from_further_down(case):
    shifted = build("lshr", case.x, 3)
    case.rejects(case.step("after", shifted, values={shifted: case.named["later"]}), "not defined")


def test_an_instruction_that_its_attribute_may_make_poison(case):
    count, small = build("ctpop", case.x), case.lifter.lift(case.named["small"])
    product = build("mul", count, build("zext", small, bits=32))
    check(case.function, [case.step("masked", product)])
    case.rejects(case.step("masked", product, values={**case.lifter.values, count: case.named["count"]}), "attributes")


def drop_store(named):
    remove([next(item for item in named["byte"].block.instructions if item.opcode == "store")])


def change_operand(named):
    named["sum"].operands[1] = const_int(named["sum"].type, 0)


def add_flag(named):
    named["sum"].flags = frozenset(["nsw"])


def swap_targets(named):
    branch = named["byte"].block.terminator
    branch.targets = branch.targets[::-1]


def add_instruction(named):
    Builder.before(named["sum"]).binary("udiv", named["after"], named["later"])


@pytest.mark.parametrize("sabotage", [drop_store, change_operand, add_flag, swap_targets, add_instruction])
def test_a_change_elsewhere(case, sabotage):
    step = case.step("inside", literal(0, 32), guards=[True])
    sabotage({instruction.name: instruction for instruction in step.target.instructions()})
    case.rejects(step, "removed|changed|added")
