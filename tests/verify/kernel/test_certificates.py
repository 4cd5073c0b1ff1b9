"""A certificate that the search would never offer proves no wrong pair either."""

from dataclasses import replace
from random import Random
from unittest.mock import Mock

import pytest

from burnish.verify.kernel.certificate import (
    Certificate,
    Definition,
    Expression,
    Lockstep,
    NotPoison,
    Ranking,
    Slot,
    Stuttering,
    Unrolled,
)
from burnish.verify.kernel.check import Checker
from burnish.verify.kernel.run import Rejected
from burnish.verify.search.counters import COUNT, now
from burnish.verify.search.views import TIERS
from burnish.verify.verdict import Assumptions
from tests.support.compile import ir_to_module
from tests.verify.judging import pair


class Forged:
    """A pair, and a trivial certificate whose parts a test replaces."""

    def __init__(self, text, views=TIERS):
        functions = ir_to_module(text).functions
        self.certificate = Certificate()
        self.certificate.views = views
        self._checker = Checker(functions["src"], functions["tgt"], Assumptions(), self.certificate)
        self._cfgs = self._checker.context.source.cfg, self._checker.context.target.cfg

    def __getitem__(self, name):
        """A block or an instruction of either side."""
        functions = (cfg.function for cfg in self._cfgs)
        return next(each for f in functions for each in (*f.blocks, *f.instructions()) if each.name == name)

    def loop(self, header):
        return next(loop for cfg in self._cfgs for loop in cfg.loops if loop.header is self[header])

    def pair_loops(self, step):
        self.certificate.partners = lambda loop: [step]
        self.certificate.treatment = lambda loop: step if loop is step.target else Unrolled(1)

    def failure(self):
        try:
            self._checker.check(self.certificate)
        except Rejected as rejection:
            return str(rejection)
        return None


def test_a_sweep_does_not_stand_for_memory_before_the_stores_that_precede_its_cut():
    source = """e:; %array = alloca [9 x i8]; %cell = alloca i8; store i8 1, ptr %cell
        %shared = ptrtoint ptr %array to i64; %shared2 = ptrtoint ptr %cell to i64; br label %head
        head:; %i = phi i64 [0, %e], [%j, %body]; %last = phi i8 [5, %e], [%old, %body]
        %old = load i8, ptr %cell; store i8 5, ptr %cell
        %more = icmp ult i64 %i, %n; br i1 %more, label %body, label %x
        body:; %at = getelementptr i8, ptr %array, i64 %i; store i8 0, ptr %at; %j = add i64 %i, 1; br label %head
        x:; ret i8 %last"""
    forged = Forged(pair("i8 (i64 noundef %n) mustprogress", source, "ret i8 5"))
    forged.certificate.treatment = lambda loop: Stuttering(forged["body"])
    forged.certificate.definitions = lambda cut: [Definition(Slot(forged["i"]), COUNT)]
    forged.certificate.fills = lambda cut: (forged["body"].instructions[1], False)
    assert forged.failure() == "the result may differ"


@pytest.mark.parametrize(("shown", "failure"), [(1, None), (2, "an argument may differ")])
def test_a_skipped_loop_keeps_the_result_that_its_inner_loop_first_had(shown, failure):
    source = """e:; br label %outer; outer:; %w = phi i8 [1, %e], [2, %cut]; br label %inner; inner:; br label %latch
        latch:; %r = add i8 %w, 0; br i1 false, label %inner, label %cut
        cut:; call void @show(i8 %r); br i1 %k, label %outer, label %x; x:; ret void"""
    target = f"""e:; br i1 %k, label %twice, label %once; once:; call void @show(i8 {shown}); ret void
        twice:; %v = phi i8 [1, %e], [2, %twice]; call void @show(i8 %v); call void @show(i8 2); br label %twice"""
    forged = Forged(pair("void (i1 noundef %k)", source, target, "declare void @show(i8)"))
    forged.pair_loops(Lockstep(forged.loop("outer"), forged.loop("twice"), forged["cut"], forged["twice"], factor=2))
    forged.certificate.definitions = lambda cut: [Definition(Slot(forged["v"]), now(Slot(forged["w"])), True)]
    assert forged.failure() == failure


def test_the_number_of_a_new_object_is_no_ranking_function():
    body = "e:; br label %{0}; {0}:; %{1} = phi ptr [null, %e], [%m, %{0}]; %m = call ptr @malloc(i64 1); br label %{0}"
    text = pair(
        "void ()", body.format("a", "p"), body.format("b", "q"), "declare ptr @malloc(i64)", "void () mustprogress"
    )
    forged = Forged(text)
    forged.pair_loops(Lockstep(forged.loop("a"), forged.loop("b"), forged["a"], forged["b"]))
    forged.certificate.clauses = lambda cut: [NotPoison(Slot(forged["p"]))]
    forged.certificate.rankings = lambda cut: [Ranking(now(Slot(forged["p"], is_object=True)), "ugt")]
    assert forged.failure() == "only the target says that a loop ends"


def test_no_view_makes_a_wrong_goal_unsatisfiable():
    random = Random(0)

    def ask_at_random(question, focus, effort):
        nodes = list(question.facts.terms._nodes.values())
        for _ in range(20):
            seen = {node: random.randrange(3) for node in nodes if node.kind != "pointer" and random.random() < 0.8}
            question.relate_neighbours([node for node in seen if not node.bits], seen)
            question.ask(seen, 1000, is_glance=random.random() < 0.5, with_facts=random.random() < 0.8)

    body = "%j = add nsw i8 %i, 1; %c = icmp slt i8 %j, %n; call void @llvm.assume(i1 %c); %k = add i8 %i, {}; "
    body += "%r = icmp slt i8 %k, %n; ret i1 %r"
    text = pair("i1 (i8 noundef %i, i8 noundef %n)", body.format(0), body.format(2))
    assert Forged(text, Mock(try_to_refute=ask_at_random)).failure() == "the result may differ"


@pytest.mark.parametrize("name", ["is_refuted", "failure"])
def test_a_view_can_neither_answer_a_question_nor_change_it(name):
    views = Mock(try_to_refute=lambda question, focus, effort: setattr(question, name, True))
    with pytest.raises(AttributeError):
        Forged(pair("i8 (i8 noundef %x)", "ret i8 %x", "ret i8 0"), views).failure()


def test_a_loop_is_foreseen_only_from_the_cut_at_which_it_stands():
    body = "e:; br label %{0}; {0}:; br label %{1}; {1}:; br i1 %k, label %{0}, label %x; x:; ret void"
    forged = Forged(pair("void (i1 noundef %k)", body.format("a", "late"), body.format("b", "c")))
    first = Lockstep(forged.loop("a"), forged.loop("b"), forged["a"], forged["b"])
    forged.certificate.partners = lambda loop: [first, replace(first, cut=forged["late"], foresees_end=True)]
    assert forged.failure() == "a loop is cut in two places"


def test_the_test_of_a_stuttering_target_is_shown_defined_before_it_is_assumed():
    target = """e:; br label %head; head:; %i = phi i8 [0, %e], [%j, %body]; %stop = icmp uge i8 %i, %n
        br i1 %stop, label %x, label %body
        body:; %j = add nsw i8 %i, 1; %unused = udiv i8 1, %j; br label %head; x:; ret void"""
    forged = Forged(pair("void (i8 noundef %n)", "ret void", target))
    forged.certificate.treatment = lambda loop: Stuttering(forged["body"])
    forged.certificate.may_be_undef = lambda variable: False
    forged.certificate.review = Mock()
    assert forged.failure() == "the condition of a branch may be poison"
    [first], _ = forged.certificate.review.call_args_list[0]
    assert all(each.at.block is forged["head"] for each in first)


@pytest.mark.parametrize(
    ("call", "failure"),
    [("", None), ("call void @unlock()", "the target may write memory that the source leaves alone")],
)
def test_a_write_before_a_call_does_not_lengthen_a_later_sweep(call, failure):
    start = f"%end = getelementptr i8, ptr @A, i64 9; store i8 1, ptr %end; {call}"
    source = f"""e:; {start}; br label %head; head:; %i = phi i64 [0, %e], [%j, %body]
        %done = icmp eq i64 %i, 9; br i1 %done, label %x, label %body
        body:; %at = getelementptr i8, ptr @A, i64 %i; store i8 0, ptr %at; %j = add i64 %i, 1; br label %head
        x:; ret void"""
    target = f"{start}; call void @llvm.memset.p0.i64(ptr @A, i8 0, i64 9, i1 false); store i8 1, ptr %end; ret void"
    rest = "@A = global [10 x i8] zeroinitializer\ndeclare void @unlock() memory(inaccessiblemem: readwrite)"
    forged = Forged(pair("void () mustprogress", source, target, rest))
    forged.certificate.treatment = lambda loop: Stuttering(forged["head"])
    forged.certificate.definitions = lambda cut: [Definition(Slot(forged["i"]), COUNT)]
    forged.certificate.max_count = lambda loop, factor: 9
    forged.certificate.final_counts = lambda cut: [Expression("const", (9, 64))]
    forged.certificate.fills = lambda cut: (forged["body"].instructions[1], False)
    assert forged.failure() == failure
