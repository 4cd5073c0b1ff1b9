"""Loops as LLVM vectorises them are proved for every trip count, and their broken twins are not."""

import re

import pytest

from burnish.verify.kernel.run import Rejected
from burnish.verify.prover import Problem
from burnish.verify.search.houdini import Pruned
from burnish.verify.search.layout import layouts
from burnish.verify.search.loop_alignment import plans
from burnish.verify.search.simulation import Guessed
from burnish.verify.verdict import Assumptions
from tests.support.compile import ir_to_module
from tests.verify.fuzz import loop_pairs


class Decisions:
    """Takes the given option at each place where there is one, and otherwise the first."""

    def __init__(self, is_target, wanted):
        self.is_target, self._wanted = is_target, wanted

    def __call__(self, *options):
        return next((each for each in options if repr(each) in map(repr, self._wanted)), options[0])

    def mostly(self, right, *others):
        return right


def narrowed(text):
    """With 8-bit addresses, which spare the solver."""
    return ir_to_module('target datalayout = "p:8:8"\n' + re.sub(r"i64(?! 0})", "i8", text)).functions["f"]


def passes_as_first_aligned(generator, wanted, *edit):
    """Under the likeliest alignment, which is the right one. `edit` is a text of the target, and what replaces it."""
    source, target = (generator(Decisions(is_target, wanted)) for is_target in (False, True))
    assert not edit or edit[0] in target
    functions = [narrowed(text) for text in (source, target.replace(*edit) if edit else target)]
    checker = Problem(*functions, Assumptions(undef_inputs=False)).checker(next(layouts(*functions)))
    certificate = Guessed(checker.context, next(plans(checker.context.source.cfg, checker.context.target.cfg)))
    while True:
        try:
            return bool(checker.check(certificate))
        except Pruned:
            continue
        except Rejected:
            return False


@pytest.mark.parametrize("operator", ["add", "xor", "smax"])
def test_accumulators_and_a_remainder_loop(operator):
    assert passes_as_first_aligned(loop_pairs.vectorised_reduction, [operator])
    assert not passes_as_first_aligned(
        loop_pairs.vectorised_reduction, [operator], "[%both, %middle]\n", "[%t0, %middle]\n"
    )


def test_no_accumulator_may_start_as_poison():
    edit = "%s1 = phi i3 [0,", "%s1 = phi i3 [poison,"
    assert not passes_as_first_aligned(loop_pairs.vectorised_reduction, ["add"], *edit)


def test_a_check_of_the_distance_between_two_arrays():
    assert passes_as_first_aligned(loop_pairs.vectorised_behind_a_check, [False])
    assert not passes_as_first_aligned(loop_pairs.vectorised_behind_a_check, [False], "%gap, 2", "%gap, 1")


def test_a_check_of_two_ranges_justifies_alias_scopes():
    generator = loop_pairs.vectorised_behind_a_check
    assert passes_as_first_aligned(generator, [True])
    assert not passes_as_first_aligned(generator, [True], "ptr %q, i64 %n", "ptr %q, i64 2")
    assert not passes_as_first_aligned(generator, [True], "!noalias !3", "!noalias !4")
