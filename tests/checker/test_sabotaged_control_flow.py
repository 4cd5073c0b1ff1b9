"""The redundancy rule on switches, signatures, calls that carry copies, and mathematics that runs for each copy."""

import pytest

from burnish.checker.carried_copies import CarriedCopies, Convention
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.checker.witness import Rejected, check
from burnish.harden.calls import carry_copies
from burnish.harden.plan import Plan
from burnish.harden.policy import DETECT
from burnish.harden.recovery import Support
from burnish.harden.replicate import replicate
from burnish.ir.types import I32
from burnish.ir.values import const_int
from tests.support.compile import ir_to_module

SOURCE = """
target triple = "x86_64-unknown-linux-gnu"
@hook = global ptr @taken
declare double @sin(double)
declare i32 @input()
define internal i32 @taken(i32 %x) { ret i32 %x }

define internal i32 @subject(i32 %n, ptr noalias %out) {
entry:
  switch i32 %n, label %exit [ i32 1, label %some  i32 2, label %some  i32 5, label %exit ]
some:
  %angle = load double, ptr %out
  %sine = call double @sin(double %angle)
  store double %sine, ptr %out
  %read = call i32 @input()
  %inner = call i32 @subject(i32 %read, ptr %out)
  br label %exit
exit:
  %result = phi i32 [ %inner, %some ], [ 0, %entry ], [ 0, %entry ]
  %more = add i32 %result, %n
  ret i32 %more
}"""


class Hardened:
    def __init__(self):
        module = ir_to_module(SOURCE)
        self.source = module.functions["subject"]
        plans = dict.fromkeys(module.definitions(), Plan(DETECT, checks_control_flow=True))
        self.carried = carry_copies(module, plans, plans)
        self.step = replicate(self.source, plans[self.source], Support(module), ReplicatedMemory(), self.carried, ())
        self.target = self.step.target
        _, self.by_default, self.by_case = self.target.having(["switch"])

    def calls(self, name):
        return [call for call in self.target.having(["call"]) if call.callee == name]


def second_switch_has_another_case(h):
    h.by_case.operands[1] = const_int(I32, 7)


def second_switch_stops_a_value_of_the_default(h):
    h.by_default.operands[1] = const_int(I32, 7)


def second_switch_is_on_the_copy_itself(h):
    h.by_case.operands[0] = h.by_case.operands[0].operands[0]


def signature_takes_another_step(h):
    step = next(item for item in h.target.having(["add"]) if item not in h.step.witness.origins)
    step.operands[1] = const_int(I32, step.operands[1].value + 1)


def signature_arrives_with_another_number(h):
    (phi,) = h.step.witness.signatures
    phi.operands[-1] = const_int(I32, 0)


def call_carries_another_value(h):
    h.calls("subject")[0].operands[3] = h.target.arguments[0]


def call_carries_an_unfrozen_value(h):
    h.calls("subject")[0].operands[3] = h.calls("input")[0]


def result_has_another_copy(h):
    h.target.having(["insertvalue"])[1].operands[1] = h.target.arguments[0]


def result_lacks_a_copy(h):
    h.target.having(["ret"])[0].operands[0] = h.target.having(["insertvalue"])[0]


def copy_of_a_pointer_keeps_noalias(h):
    h.target.arguments[1].attributes = h.source.arguments[1].attributes


def mathematics_is_repeated_after_a_store(h):
    second, store = h.calls("sin")[1], h.target.having(["store"])[0]
    second.block.instructions.remove(second)
    store.block.insert(store.block.instructions.index(store) + 1, second)


def test_the_hardening_itself_is_proved():
    hardened = Hardened()
    check(hardened.source, [hardened.step])
    assert (len(hardened.target.arguments), len(hardened.calls("sin"))) == (4, 2)


@pytest.mark.parametrize(
    "damage",
    [
        *(second_switch_has_another_case, second_switch_stops_a_value_of_the_default),
        *(second_switch_is_on_the_copy_itself, signature_takes_another_step, signature_arrives_with_another_number),
        *(call_carries_another_value, call_carries_an_unfrozen_value, result_has_another_copy, result_lacks_a_copy),
        *(copy_of_a_pointer_keeps_noalias, mathematics_is_repeated_after_a_store),
    ],
)
def test_damage_is_rejected(damage):
    hardened = Hardened()
    damage(hardened)
    with pytest.raises(Rejected):
        check(hardened.source, [hardened.step])


def test_a_function_whose_address_is_taken_keeps_its_signature():
    hardened = Hardened()
    taken = hardened.source.module.functions["taken"]
    assert hardened.carried.of(taken) is None
    with pytest.raises(Rejected, match="from elsewhere"):
        CarriedCopies([Convention.of(taken, 2)], [taken])


@pytest.mark.parametrize(
    ("parameter", "more", "cause"),
    [("ptr byval(i32) %p", "", "cannot have copies"), ("ptr %p", 'module asm "\\09call f"', "from elsewhere")],
)
def test_no_copies_go_where_the_abi_or_assembly_expects_an_argument(parameter, more, cause):
    module = ir_to_module(f"{more}\ndefine internal void @f({parameter}) {{\n store i32 1, ptr %p\n ret void\n}}")
    function = module.functions["f"]
    with pytest.raises(Rejected, match=cause):
        CarriedCopies([Convention(function, 2, (0,))], [function])
