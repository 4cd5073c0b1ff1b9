"""The redundancy rule accepts what the hardener makes, and rejects it after each kind of damage."""

from dataclasses import replace

import pytest

from burnish.analysis.escape.facts import OtherInputs
from burnish.analysis.escape.verdicts import EscapeAnalysis
from burnish.checker.carried_copies import CarriedCopies
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.checker.witness import Rejected, check
from burnish.harden.placement import place
from burnish.harden.plan import Plan
from burnish.harden.policy import CORRECT, DETECT
from burnish.harden.recovery import Support
from burnish.harden.replicate import replicate
from burnish.ir.attributes import Attributes
from burnish.ir.builder import Builder
from burnish.ir.edit import remove
from burnish.ir.model import Instruction
from burnish.ir.module import Variable
from burnish.ir.redundancy import COMPARE, HEAP_TAG, MIRROR, barrier_input
from burnish.ir.types import I32, I64, PTR
from burnish.ir.values import InlineAsm, Symbol, Undef, const_int
from tests.support.compile import ir_to_module

SOURCE = """
target triple = "x86_64-unknown-linux-gnu"
@table = internal global [8 x i32] zeroinitializer, align 4
@open = global i32 0, align 4
@text = global [8 x i8] zeroinitializer, align 4
@word = global [8 x i8] zeroinitializer, align 4
declare i32 @input(i32)
declare i32 @puts(ptr)
declare i64 @read(i32, ptr, i64)
declare ptr @malloc(i64)
declare ptr @outside()
declare void @llvm.lifetime.start.p0(ptr)

define i32 @main() {
  %out = call ptr @outside()
  %result = call i32 @subject(ptr %out, i32 1, double 2.0)
  ret i32 %result
}

define i32 @subject(ptr noundef %out, i32 %n, double noundef %x) willreturn "target-features"="+sse2" {
entry:
  %slot = alloca i32, align 4
  call void @llvm.lifetime.start.p0(ptr %slot)
  store i32 %n, ptr %slot, align 4
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ undef, %entry ], [ %mixed, %loop ]
  %cell = getelementptr inbounds i32, ptr @table, i32 %i
  %old = load i32, ptr %cell, align 4
  %shifted = shl nuw i32 %old, %n
  %mixed = sub nsw i32 %sum, %shifted
  store i32 %mixed, ptr %cell, align 4
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 8
  br i1 %more, label %loop, label %exit
exit:
  %square = fmul fast double %x, %x
  store double %square, ptr %out, align 8
  %read = call i32 @input(i32 %mixed)
  %kept = load i32, ptr %slot, align 4
  store i32 %kept, ptr @open, align 4
  %got = call i64 @read(i32 0, ptr @text, i64 8)
  call void @llvm.memcpy.p0.p0.i64(ptr @word, ptr @text, i64 8, i1 false)
  %put = call i32 @puts(ptr @word)
  %block = call ptr @malloc(i64 8)
  %either = select i1 %more, ptr %block, ptr @word
  store i32 %next, ptr %either, align 4
  %result = mul i32 %read, %kept
  ret i32 %result
}"""

TABLE = Symbol(PTR, "table")


class Hardened:
    def __init__(self, policy):
        module = ir_to_module(SOURCE)
        self.source = module.functions["subject"]
        self.escapes = EscapeAnalysis(module, OtherInputs(["main", "open"]), list(module.definitions()))
        self.layout = place(self.escapes, policy.copies).layout
        self.replicas = ReplicatedMemory(self.escapes, self.layout)
        self.step = replicate(self.source, Plan(policy), Support(module), self.replicas, CarriedCopies(), racing=())
        self.target = self.step.target

    def named(self, name):
        return [item for item in self.target.instructions() if item.name == name]

    def all(self, opcode):
        return [item for item in self.target.instructions() if item.opcode == opcode]

    def barrier(self):
        return next(item for item in self.target.instructions() if barrier_input(item))

    def store_of(self, name):
        return next(store for store in self.all("store") if store.operands[0] is self.named(name)[0])

    def comparison_of(self, name):
        return next(item for item in self.all("icmp") if item.operands[0] is self.named(name)[0])

    def calls(self, name):
        return [call for call in self.all("call") if name in (call.callee or "")]

    def check(self):
        check(self.source, [self.step])


SABOTAGES = []


def sabotage(damage):
    SABOTAGES.append(damage)
    return damage


def move_after(item, anchor):
    item.block.instructions.remove(item)
    anchor.block.insert(anchor.block.instructions.index(anchor) + 1, item)


@sabotage
def barrier_promises_a_range(h):
    h.barrier().metadata = {"range": h.target.module.metadata.add("!{i32 0, i32 1}")}


@sabotage
def check_promises_that_the_loop_ends(h):
    check = next(branch for branch in h.all("br") if branch not in h.step.witness.origins)
    check.metadata = {"llvm.loop": h.target.module.metadata.add("distinct !{!self}")}


@sabotage
def clearing_a_slot_promises_not_to_return(h):
    fill = next(call for call in h.all("call") if "memset" in (call.callee or ""))
    fill.site = replace(fill.site, function=Attributes.parse("noreturn"))


@sabotage
def copy_has_another_operand(h):
    h.named("mixed")[1].operands.reverse()


@sabotage
def copy_has_another_opcode(h):
    h.named("mixed")[1].opcode = "add"


@sabotage
def copy_keeps_a_poison_flag(h):
    h.named("next")[1].flags = frozenset(["nsw"])


@sabotage
def original_keeps_fast_math(h):
    h.named("square")[0].flags = frozenset(["reassoc"])


@sabotage
def shift_amount_is_not_reduced(h):
    shift = h.named("shifted")[1]
    shift.operands[1] = shift.operands[1].operands[0]


@sabotage
def load_is_not_volatile(h):
    h.named("old")[1].flags = frozenset()


@sabotage
def load_is_repeated_after_a_store(h):
    move_after(h.named("old")[1], h.store_of("mixed"))


@sabotage
def load_reads_beside_its_replica(h):
    address = h.named("old")[1].operands[0]
    address.operands[1] = const_int(address.operands[1].type, 4)


@sabotage
def argument_is_copied_unfrozen(h):
    freeze = h.all("freeze")[0]
    next(item for item in h.all("call") if barrier_input(item) is freeze).operands[1] = freeze.operands[0]


@sabotage
def each_copy_has_its_own_freeze(h):
    freeze = h.all("freeze")[0]
    move_after(freeze.block.insert(0, freeze.copy()), freeze)


@sabotage
def phi_copy_starts_undefined(h):
    h.named("sum")[1].operands[0] = Undef(I32)


@sabotage
def counter_copy_starts_elsewhere(h):
    h.named("i")[1].operands[0] = const_int(I32, 1)


@sabotage
def barrier_does_something(h):
    code = h.barrier().operands[0]
    h.barrier().operands[0] = InlineAsm(code.type, code.flags, "incl $0", code.constraints)


@sabotage
def check_is_inverted(h):
    h.comparison_of("kept").predicate = "eq"


@sabotage
def check_compares_strangers(h):
    h.comparison_of("kept").operands[1] = h.named("shifted")[1]


@sabotage
def nans_are_taken_to_agree(h):
    for comparison in h.all("fcmp"):
        comparison.predicate = "true"


@sabotage
def another_nan_is_stored(h):
    h.store_of("square").operands[0] = h.named("square")[1]


@sabotage
def branch_is_confirmed_the_wrong_way(h):
    branch = next(item for item in h.all("br") if item.operands == [h.named("more")[1]])
    branch.targets = branch.targets[::-1]


@sabotage
def branch_is_swapped(h):
    branch = next(item for item in h.all("br") if item.operands == [h.named("more")[0]])
    branch.targets = branch.targets[::-1]


@sabotage
def check_loops(h):
    branch = next(item for item in h.all("br") if item.operands == [h.named("more")[1]])
    branch.targets = [branch.block, branch.targets[1]]


@sabotage
def call_happens_twice(h):
    (call,) = h.named("read")
    twin = call.block.insert(call.block.instructions.index(call), call.copy())
    h.step.witness.origins[twin] = h.step.witness.origins[call]


@sabotage
def store_is_lost(h):
    store = h.store_of("square")
    store.block.instructions.remove(store)


@sabotage
def store_is_added(h):
    store = h.store_of("square")
    store.block.insert(0, Instruction("store", store.type, [const_int(I32, 0), h.target.arguments[0]], align=4))


@sabotage
def replica_is_not_written(h):
    remove([store for store in h.all("store") if store.operands[0] is h.named("mixed")[1]])


@sabotage
def slot_is_not_cleared(h):
    fill = next(call for call in h.all("call") if "memset" in (call.callee or ""))
    fill.operands[3] = const_int(fill.operands[3].type, 4)


@sabotage
def slot_has_no_room(h):
    h.named("slot")[0].element_type = I32


@sabotage
def what_the_library_wrote_is_not_mirrored(h):
    remove(h.calls(MIRROR))


@sabotage
def too_few_bytes_are_mirrored(h):
    h.calls(MIRROR)[0].operands[4] = const_int(I64, 4)


@sabotage
def other_bytes_are_compared(h):
    h.calls(COMPARE)[0].operands[1] = h.target.arguments[0]


@sabotage
def block_is_copied_once(h):
    remove(h.calls("memcpy")[1:])


@sabotage
def block_comes_from_the_library(h):
    h.named("block")[0].operands[0] = h.source.module.functions["malloc"].symbol


@sabotage
def arena_is_taken_to_be_larger(h):
    test = next(item for item in h.all("icmp") if item.predicate == "ult")
    test.operands[1] = const_int(I64, test.operands[1].value + 1)


@sabotage
def heap_is_found_by_other_bits(h):
    h.all("lshr")[0].operands[1] = const_int(I64, 31)


@sabotage
def tag_is_loaded_before_the_heap_exists(h):
    tag = next(load for load in h.all("load") if load.operands[0] is Symbol(PTR, HEAP_TAG))
    move_after(tag, h.named("put")[0])


@sabotage
def cleared_slot_starts_a_new_life(h):
    old = h.source.entry.instructions[1]
    new = replace(old, operands=[old.operands[0], h.named("slot")[0]])
    fill = h.calls("memset")[0]
    h.step.witness.origins[fill.block.insert(fill.block.instructions.index(fill) + 1, new)] = old


@sabotage
def phi_passes_for_a_signature(h):
    phi = h.named("sum")[1]
    phi.operands[:] = [h.step.witness.signatures.setdefault(phi, Symbol(I32, "other"))] * len(phi.operands)


@sabotage
def nans_are_taken_to_agree_in_arithmetic(h):
    bits = [cast for cast in h.all("bitcast") if cast.operands[0] in h.named("square")][:2]
    test = next(item for item in h.all("icmp") if item.operands == bits)
    out = Builder.before(test)
    test.operands[:] = [out.binary("sub", const_int(I64, 0), each) for each in bits]
    for comparison in h.all("fcmp"):
        comparison.predicate = "true"


@sabotage
def function_still_promises_to_return(h):
    h.target.attributes = h.source.attributes


@pytest.mark.parametrize("policy", [DETECT, CORRECT], ids=str)
def test_the_hardening_itself_is_proved(policy):
    Hardened(policy).check()


@pytest.mark.parametrize("damage", SABOTAGES)
@pytest.mark.parametrize("policy", [DETECT, CORRECT], ids=str)
def test_damage_is_rejected(policy, damage):
    hardened = Hardened(policy)
    damage(hardened)
    with pytest.raises(Rejected):
        hardened.check()


def test_a_vote_must_give_back_the_original():
    hardened = Hardened(CORRECT)
    vote = next(phi for phi in hardened.all("phi") if not phi.name and phi.type is I32)
    vote.operands[0] = hardened.named("shifted")[0]
    with pytest.raises(Rejected):
        hardened.check()


def with_arena(hardened, **changes):
    """The layout, with those changes to the arena of `table`."""
    arenas = [replace(each, **changes) if TABLE in each.offsets else each for each in hardened.layout.arenas]
    return replace(hardened.layout, arenas=arenas)


def test_memory_that_others_can_write_may_not_be_replicated():
    hardened = Hardened(DETECT)
    with pytest.raises(Rejected, match="not hardened can name it"):
        ReplicatedMemory(hardened.escapes, with_arena(hardened, offsets={Symbol(PTR, "open"): 0}))


@pytest.mark.parametrize(
    ("changes", "cause"), [({"stride": 28}, "stride"), ({"offsets": {TABLE: 4}}, "another value")], ids=str
)
def test_an_arena_must_be_as_the_layout_says(changes, cause):
    hardened = Hardened(DETECT)
    with pytest.raises(Rejected, match=cause):
        ReplicatedMemory(hardened.escapes, with_arena(hardened, **changes))


@pytest.mark.parametrize("opcode", ["load", "store"])
def test_an_access_must_be_as_aligned_in_each_copy(opcode):
    hardened = Hardened(DETECT)
    for access in [*hardened.source.instructions(), *hardened.target.instructions()]:
        if access.opcode == opcode:
            access.align = 64
    with pytest.raises(Rejected, match="misaligned"):
        hardened.check()


def test_the_copies_of_a_global_must_start_with_its_value():
    hardened = Hardened(DETECT)
    other = Variable(hardened.source.module, "table", "global [8 x i32] [" + ", ".join(["i32 1"] * 8) + "], align 4")
    layout = replace(hardened.layout, originals={**hardened.layout.originals, "table": other})
    with pytest.raises(Rejected, match="another value"):
        ReplicatedMemory(hardened.escapes, layout)


@pytest.mark.parametrize("damage", ["none", "no restore", "another state"])
def test_interrupts_must_be_restored_after_a_shared_store(damage):
    module = ir_to_module("""
        target datalayout = "e-p:32:32"
        target triple = "thumbv7m-unknown-none-eabi"
        @count = internal global i32 0, align 4
        define void @handler(i32 noundef %n) {
          store i32 %n, ptr @count, align 4
          ret void
        }""")
    source = module.functions["handler"]
    escapes = EscapeAnalysis(module, OtherInputs(["handler"], is_single_core=True), [source])
    replicas = ReplicatedMemory(escapes, place(escapes, 2).layout)
    step = replicate(source, Plan(DETECT), Support(module), replicas, CarriedCopies(), racing=())
    (restoring,) = (call for call in step.target.having(["call"]) if "msr" in call.operands[0].template)
    if damage == "none":
        check(source, [step])
        return
    if damage == "no restore":
        remove([restoring])
    else:
        restoring.operands[1] = const_int(I32, 0)
    with pytest.raises(Rejected, match="stay masked"):
        check(source, [step])
