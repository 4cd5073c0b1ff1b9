"""The checker must refuse a guard that does not justify what stands behind it."""

import pytest

from burnish.checker.witness import Rejected, check
from burnish.ir.cfg import CFG
from burnish.ir.types import I32
from burnish.ir.values import const_int
from burnish.passes.speculation.runtime_checks import separate
from burnish.passes.speculation.specialisation import specialise
from tests.support.compile import ir_to_module

LOOP = """
@known = global i32 0
define void @f(ptr %total, ptr %from, i64 %n, i32 %v, i32 %w) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %from, i64 %i
  %x = load i32, ptr %at
  %q = udiv i32 %x, %v
  %r = add i32 %q, %w
  store i32 %r, ptr %total
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
"""


def loop():
    return CFG(ir_to_module(LOOP).functions["f"]).loops[0]


def specialised():
    nest = loop()
    source = nest.header.function
    known = dict(zip(source.arguments[3:], [const_int(I32, 7), const_int(I32, 9)], strict=True))
    return source, specialise(nest, list(nest.instructions()), known).steps


def separated():
    nest = loop()
    groups = [[item] for item in nest.instructions() if item.opcode in ("load", "store")]
    return nest.header.function, separate(nest, groups, [(0, 1)]).steps


def guard_of(steps):
    return next(block for block in steps[-1].target.blocks if block.name == "guard")


@pytest.mark.parametrize("change", [specialised, separated])
def test_the_honest_change_is_proved(change):
    source, steps = change()
    check(source, steps)
    assert guard_of(steps).terminator.operands


@pytest.mark.parametrize("change", [specialised, separated])
def test_the_versions_may_not_change_places(change):
    source, steps = change()
    branch = guard_of(steps).terminator
    branch.targets = branch.targets[::-1]
    with pytest.raises(Rejected):
        check(source, steps)


@pytest.mark.parametrize("change", [specialised, separated])
def test_each_instruction_of_the_guard_is_needed_as_it_is(change):
    weaker = {"and": "or", "add": "sub", "mul": "add", "or": "xor", "sext": "zext"}
    for index in range(len(guard_of(change()[1]).instructions) - 1):
        source, steps = change()
        instruction = guard_of(steps).instructions[index]
        if instruction.opcode == "icmp":
            instruction.predicate = "ne"
        elif instruction.opcode == "freeze":
            instruction.opcode = "bitcast"
        elif instruction.opcode in weaker:
            instruction.opcode = weaker[instruction.opcode]
        else:
            continue
        with pytest.raises(Rejected):
            check(source, steps)


def test_a_constant_stands_only_for_the_value_that_was_tested_against_it():
    source, steps = specialised()
    division = next(
        item for item in steps[0].target.instructions() if const_int(I32, 7) in item.operands[1:] and item.name
    )
    division.operands[1] = const_int(I32, 9)
    with pytest.raises(Rejected, match="wrong operand"):
        check(source, steps)


def test_an_equal_address_does_not_stand_for_a_pointer():
    nest = loop()
    source = nest.header.function
    known = source.module.variables["known"].symbol
    steps = specialise(nest, list(nest.instructions()), {source.arguments[0]: known}).steps
    check(source, steps)
    [item for item in steps[0].target.instructions() if item.opcode == "store"][-1].operands[1] = known
    with pytest.raises(Rejected, match="wrong operand"):
        check(source, steps)


def test_the_unguarded_version_gets_no_scopes():
    source, steps = separated()
    plain, fast = (item for item in steps[-1].target.instructions() if item.opcode == "load")
    plain.metadata = fast.metadata
    with pytest.raises(Rejected):
        check(source, steps)
