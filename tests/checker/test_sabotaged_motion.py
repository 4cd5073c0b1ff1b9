"""The checker must refuse chunk motion that has gone wrong, whatever the pass claims."""

import re
from dataclasses import replace

import pytest

from burnish.analysis.alias import Aliasing
from burnish.analysis.flow.dependence import ConditionalInvariance
from burnish.checker.witness import Rejected, Step, Witness, check
from burnish.findings import Position, Remark
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove
from burnish.ir.values import TRUE, const_int
from burnish.options import Options
from burnish.pass_manager import Context, Proposal, run_passes
from burnish.passes.chunks.candidates import steady_chunks
from burnish.passes.chunks.loop_simplify import MemoPlan
from burnish.passes.chunks.memoise import save_results
from burnish.passes.chunks.peeling import PeelableBody, PeelPlan, peel_and_drop
from tests.support.compile import ir_to_module

LOOP = """
define i32 @f(ptr {noalias} %in, ptr %out, i32 %n, i32 %y0) {{
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i1, %rest ]
  %y = phi i32 [ %y0, %entry ], [ %n, %rest ]
  br label %inner
inner:
  %k = phi i32 [ 0, %outer ], [ %k1, %inner ]
  %t = phi i32 [ 0, %outer ], [ %t1, %inner ]
  %from = getelementptr i32, ptr %in, i32 %k
  %v = load i32, ptr %from
  %t1 = add i32 %t, %v
  %k1 = add i32 %k, 1
  %more = icmp ult i32 %k1, %y
  br i1 %more, label %inner, label %rest
rest:
  %to = getelementptr i32, ptr %out, i32 %i
  store i32 %t1, ptr %to
  %i1 = add i32 %i, 1
  %again = icmp ult i32 %i1, %n
  br i1 %again, label %outer, label %done
done:
  ret i32 %t1
}}
"""


def analysed(kind, noalias=""):
    cfg = CFG(ir_to_module(LOOP.format(noalias=noalias)).functions["f"])
    return kind(cfg, cfg.loops[0], Aliasing(cfg.function, list(cfg.loops[0].instructions())))


def peeling(kind=PeelableBody, noalias="noalias", count=2):
    body = analysed(kind, noalias)
    return body.cfg.function, peel_and_drop([PeelPlan(body, count)]).steps


def saving():
    invariance = analysed(ConditionalInvariance)
    return invariance.cfg.function, save_results([MemoPlan(invariance.loop, list(steady_chunks(invariance)))]).steps


def find(step, opcode, where=lambda _: True):
    return [item for item in step.target.instructions() if item.opcode == opcode and where(item)]


@pytest.mark.parametrize("change", [peeling, saving])
def test_the_honest_change_is_proved(change):
    source, steps = change()
    check(source, steps)
    assert len(steps[-1].target.blocks) > len(source.blocks)


def test_one_peel_too_few():
    class Hasty(PeelableBody):
        def degree(self, node):
            return super().degree(node) if self.is_carried(node) else max(super().degree(node) - 1, 1)

    with pytest.raises(Rejected, match="not invariant"):
        check(*peeling(Hasty, count=1))


def test_a_store_overlooked_when_peeling():
    class Careless(PeelableBody):
        def writers_of(self, reader):
            return iter(())

    with pytest.raises(Rejected, match="a write may change"):
        check(*peeling(Careless, noalias=""))


def test_a_change_of_the_rounding_mode_overlooked_when_peeling():
    class Careless(PeelableBody):
        def varies(self, instruction):
            return not self.aliasing.effects(instruction).is_read_only

    text = LOOP.format(noalias="").replace("load i32, ptr %from", "fptosi double 0.5 to i32")
    text = text.replace("store i32 %t1, ptr %to", "call void @unknown()") + "declare void @unknown()"
    cfg = CFG(ir_to_module(text).functions["f"])
    body = Careless(cfg, cfg.loops[0], Aliasing(cfg.function, ()))
    with pytest.raises(Rejected, match="floating-point environment"):
        check(cfg.function, peel_and_drop([PeelPlan(body, 2)]).steps)


def saving_in_two_loops():
    """The source of the step that adds both caches, and that step."""
    first, rest = LOOP.format(noalias="").split("done:")
    second = re.sub(
        r"(?<=[%\n])(outer|inner|rest|i|i1|y|k1?|t1?|from|v|more|to|again)\b", r"\1.b", first.split("entry:")[1]
    )
    text = f"{first.replace('%done', '%next')}next:{second.replace('%entry', '%next')}done:{rest}"
    cfg = CFG(ir_to_module(text).functions["f"])
    nests = [ConditionalInvariance(cfg, loop) for loop in cfg.loops if loop.children]
    prepared, step = save_results([MemoPlan(nest.loop, list(steady_chunks(nest))) for nest in nests]).steps
    check(cfg.function, [prepared, step])
    return prepared.target, step


def test_one_cache_may_not_touch_the_slots_of_another():
    source, step = saving_in_two_loops()
    first, second = step.witness.chunks
    Builder.at_start(first.hit).store(TRUE, second.cache.valid)
    with pytest.raises(Rejected, match="not its own"):
        check(source, [step])


def test_each_cache_needs_its_own_proof():
    source, step = saving_in_two_loops()
    first, second = step.witness.chunks
    for chunks in ([first], [first, replace(first, hit=second.hit)]):
        with pytest.raises(Rejected):
            check(source, [replace(step, witness=replace(step.witness, chunks=chunks))])


@pytest.mark.parametrize("index", [0, 1])
def test_a_wrong_phi(index):
    source, steps = peeling()
    (phi,) = find(steps[index], "phi", lambda item: item.block.name == "done")
    phi.operands[-1] = phi.operands[0]
    with pytest.raises(Rejected, match="wrong"):
        check(source, steps[: index + 1])


def skip_a_store(step):
    remove(find(step, "store", lambda item: item.block.name == "rest")[-1:])


def add_a_flag(step):
    find(step, "add", lambda item: item.name == "i1")[-1].flags = frozenset(["nsw"])


def swap_a_branch(step):
    branch = find(step, "br", lambda item: item.operands)[-1]
    branch.targets = branch.targets[::-1]


def divide_early(step):
    arguments = step.target.arguments
    Builder.at_start(step.target.entry).binary("udiv", arguments[2], arguments[3])


def add_metadata(step):
    find(step, "load", lambda item: item.name == "v")[-1].metadata = {"noundef": step.target.module.metadata.add("!{}")}


@pytest.mark.parametrize("sabotage", [skip_a_store, add_a_flag, swap_a_branch, divide_early, add_metadata])
@pytest.mark.parametrize(("change", "index"), [(peeling, 0), (peeling, 1), (saving, 0), (saving, 1)])
def test_any_other_edit_is_noticed(change, index, sabotage):
    source, steps = change()
    sabotage(steps[index])
    with pytest.raises(Rejected):
        check(source, steps[: index + 1])


def test_each_write_to_the_cache_is_needed():
    """Those that decide profit alone count misses, empty the ranges, or make the cache valid."""
    count = len(find(saving()[1][1], "store"))
    for index in range(count):
        source, steps = saving()
        store = find(steps[1], "store")[index]
        remove([store])
        slot = store.operands[1].name
        if slot != "debt" and (slot, store.block.name) not in [("low", "stale"), ("high", "stale"), ("valid", "save")]:
            with pytest.raises(Rejected):
                check(source, steps)


@pytest.mark.parametrize(("right", "wrong"), [("ule", "uge"), ("uge", "ule"), ("eq", "ule")])
def test_a_wrong_comparison(right, wrong):
    source, steps = saving()
    find(steps[1], "icmp", lambda item: item.predicate == right)[0].predicate = wrong
    with pytest.raises(Rejected, match=r"overlooked|stale"):
        check(source, steps)


def test_a_range_one_byte_short():
    source, steps = saving()
    end = find(steps[1], "add", lambda item: item.block.name == "inner" and item.type.bits == 64)[0]
    end.operands[1] = const_int(end.type, 3)
    with pytest.raises(Rejected, match="not noted"):
        check(source, steps)


def test_a_guard_on_a_value_that_may_be_poison():
    source, steps = saving()
    (guard,) = find(steps[0], "br", lambda item: item.block.name == "again")
    guard.operands = [Builder.before(guard).icmp("eq", steps[0].target.arguments[3], 0)]
    with pytest.raises(Rejected, match="may have an effect"):
        check(source, steps[:1])


def test_a_cache_that_starts_valid():
    source, steps = saving()
    find(steps[1], "store", lambda item: item.operands[1] is steps[1].witness.chunks[0].cache.valid)[0].operands[0] = (
        TRUE
    )
    with pytest.raises(Rejected, match="not cleared"):
        check(source, steps)


def test_the_manager_drops_what_is_not_proved_and_says_so():
    class Trusting(Witness):
        rule = "trust me"

        def check(self, source, target):
            pass

    def sabotage(function, context):
        remark = Remark(position=Position("a.c"), function="f", message="done", pass_name="bad", applied=True)
        yield Proposal([Step(function.copy()[0], Trusting())], [remark])

    module = ir_to_module(LOOP.format(noalias=""))
    before = str(module)
    changes = run_passes(Context(module, Options()), [sabotage], module.definitions())
    assert (str(module), changes.functions) == (before, set())
    assert [(remark.applied, "not proved" in remark.message) for remark in changes.remarks] == [(False, True)]
