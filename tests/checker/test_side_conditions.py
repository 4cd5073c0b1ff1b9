"""Proposals that no pass makes: each matches its source instruction for instruction, and is wrong all the same."""

from dataclasses import replace

import pytest

from burnish.checker.cloning import Cloning
from burnish.checker.rewrite import Rewrite
from burnish.checker.witness import Rejected, Step, check
from burnish.ir.attributes import Attributes
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.clone import SCOPE_DECLARATION, clone_blocks, rejoin
from burnish.ir.edit import redirect
from burnish.ir.metadata import MetadataTable
from burnish.ir.types import I1, I32, I64
from burnish.ir.values import Poison
from burnish.passes.chunks.loop_simplify import Chunk, MemoPlan
from burnish.passes.chunks.memoise import save_results
from burnish.passes.speculation.versioning import version
from tests.checker.test_sabotaged_speculation import guard_of, separated
from tests.support.compile import ir_to_module

DIVIDES = """
declare i32 @other(ptr) {attribute}
define i32 @f(ptr %p, i32 %n, i32 %d) {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %c = call i32 @other(ptr %p)
  %q = udiv i32 %n, %d
  %next = add i32 %i, %q
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret i32 %next
}}
!0 = distinct !{{!0, !1}}
!1 = !{{!"llvm.loop.mustprogress"}}
"""


def named(function, name):
    return next(item for item in function.instructions() if item.name == name)


def divides(attribute=""):
    return ir_to_module(DIVIDES.format(attribute=attribute)).functions["f"]


def saved(attribute=""):
    """The step that adds the cache, and its source."""
    function = divides(attribute)
    prepared, step = save_results(
        [MemoPlan(CFG(function).loops[0], [Chunk((named(function, "q"),))], may_miss=False)]
    ).steps
    return prepared.target, step


def test_a_value_that_only_passes_through_a_chunk_is_an_input_too():
    source, step = saved()
    check(source, [step])
    value_map, ((phi, slot),) = step.witness.value_map, step.witness.chunks[0].cache.results.items()
    phi.operands[0] = named(source, "i")
    store = next(item for item in step.target.users()[slot] if item.opcode == "store")
    store.operands[0] = value_map.instruction(phi).operands[0] = value_map.value(phi.operands[0])
    with pytest.raises(Rejected, match="not compared"):
        check(source, [step])


def test_no_cache_in_a_loop_that_longjmp_can_enter():
    source, step = saved("returns_twice")
    with pytest.raises(Rejected, match="return twice"):
        check(source, [step])


@pytest.mark.parametrize(
    "block", [lambda memo: memo.chunks[0].hit, lambda memo: memo.value_map.block(memo.chunks[0].chunk.lookup)]
)
def test_the_branches_of_a_cache_carry_no_metadata(block):
    source, step = saved()
    block(step.witness).terminator.metadata = {"llvm.loop": "!0"}
    with pytest.raises(Rejected, match="metadata"):
        check(source, [step])


def test_a_cache_is_not_cleared_by_what_it_held_before():
    source, step = saved()
    valid = step.witness.chunks[0].cache.valid
    clear = next(item for item in step.target.users()[valid] if item.block is step.target.entry)
    builder = Builder.before(clear)
    unset = builder.load(I1, valid)
    clear.operands[0] = builder.binary("xor", unset, unset)
    with pytest.raises(Rejected, match="not cleared"):
        check(source, [step])


@pytest.mark.parametrize("attribute", ["convergent", "noduplicate", "returns_twice"])
def test_a_call_that_must_stay_one_is_not_copied(attribute):
    source = divides(attribute)
    step = version(CFG(source).loops[0], lambda builder, _: builder.freeze(Poison(I1))).step()
    with pytest.raises(Rejected, match="two copies"):
        check(source, [step])


def test_no_new_call_but_of_an_intrinsic():
    source = ir_to_module(
        "declare i32 @g(i32 noundef) speculatable nounwind willreturn memory(none)\ndefine void @f() { ret void }"
    ).functions["f"]
    target, value_map = source.copy()
    Builder.at_start(target.entry).call(source.module.functions["g"], Poison(I32))
    with pytest.raises(Rejected, match="may have an effect"):
        check(source, [Step(target, Cloning.of(value_map))])


def test_a_loop_that_must_end_does_not_take_in_one_that_need_not():
    """Each pass of the endless outer loop runs the inner one once. Rotated, it would be closed by the inner latch."""
    text = """
    define void @f() {
    entry:
      br label %outer
    outer:
      br label %inner
    inner:
      br i1 false, label %inner, label %tail, !llvm.loop !0
    tail:
      br label %outer
    }
    !0 = distinct !{!0, !1}
    !1 = !{!"llvm.loop.mustprogress"}
    """
    source = ir_to_module(text).functions["f"]
    target, value_map = source.copy()
    entry, outer, inner, _ = target.blocks
    first = clone_blocks(target, [outer, inner])
    redirect(entry, outer, first.block(outer))
    rejoin(target, [outer, inner], [first])
    with pytest.raises(Rejected, match="another loop"):
        check(source, [Step(target, Cloning.of(value_map, first))])


JUMPS = """
@label = global ptr blockaddress(@f, %one)
define i32 @f(ptr %to) !kcfi_type !0 {
entry:
  indirectbr ptr %to, [ label %one, label %two ]
one:
  ret i32 1
two:
  ret i32 2
}
!0 = !{i32 7}
"""


@pytest.mark.parametrize(
    "witness", [Cloning.of, lambda value_map: Rewrite(value_map, [])], ids=["unfolding", "rewrite"]
)
def test_a_label_whose_address_is_taken_stays_with_its_block(witness):
    source = ir_to_module(JUMPS).functions["f"]
    target, value_map = source.copy()
    _, one, two = target.blocks
    one.name, two.name = two.name, one.name
    with pytest.raises(Rejected, match="label"):
        check(source, [Step(target, witness(value_map))])


def test_a_function_keeps_its_own_metadata():
    source = ir_to_module(JUMPS).functions["f"]
    target, value_map = source.copy()
    check(source, [Step(target, Rewrite(value_map, []))])
    target.metadata = {}
    with pytest.raises(Rejected, match="attributes changed"):
        check(source, [Step(target, Rewrite(value_map, []))])


def test_the_declaration_of_a_scope_carries_no_attribute():
    source, steps = separated()
    call = next(item for item in steps[-1].target.instructions() if item.callee == SCOPE_DECLARATION)
    call.site = replace(call.site, function=Attributes.parse("noreturn"))
    with pytest.raises(Rejected, match="may have an effect"):
        check(source, steps)


def test_two_scopes_that_llvm_would_merge_into_one(monkeypatch):
    add = MetadataTable.add
    monkeypatch.setattr(
        MetadataTable, "add", lambda table, text: add(table, text.replace("distinct !{!self", '!{!"a"'))
    )
    source, steps = separated()
    with pytest.raises(Rejected, match="not the nest's own"):
        check(source, steps)


def test_a_guard_tests_and_uses_one_choice_of_each_input():
    source, steps = separated()
    users = steps[-1].target.users()
    pointer = steps[-1].target.arguments[1]
    frozen = next(item for item in guard_of(steps).instructions if item.operands == [pointer])
    (wide,) = users[users[frozen][0]]
    user = users[wide][-1]
    builder = Builder.before(user)
    again = builder.cast("sext", builder.cast("ptrtoint", builder.freeze(pointer), I64), wide.type)
    user.substitute({wide: again}, {})
    with pytest.raises(Rejected, match="frozen twice"):
        check(source, steps)
