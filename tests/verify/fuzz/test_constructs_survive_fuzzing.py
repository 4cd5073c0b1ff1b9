"""A short seeded run over intrinsics, alias scopes and library calls, and a check that its judges have teeth."""

from random import Random

from burnish.semantics.expansions import library
from tests.verify.fuzz.construct_pairs import construct_pair
from tests.verify.fuzz.judging import FALSE_PROOF, judged
from tests.verify.fuzz.library_pairs import judged_library


def test_no_verdict_is_wrong():
    outcomes = [judged(construct_pair(Random(seed)), 0.2) for seed in range(20)]
    outcomes += [judged_library(Random(seed), 0.2) for seed in range(10)]
    assert [each for each in outcomes if each.failure] == []
    assert sum(each.verdict == "proved" for each in outcomes) >= 5


def test_native_runs_catch_a_wrong_expansion(monkeypatch):
    for name in library._RULES:
        monkeypatch.setitem(library._RULES, name, _always_undefined)
    assert any(judged_library(Random(seed), 0.2).failure == FALSE_PROOF for seed in range(20))


def _always_undefined(call):
    call.undeclared("llvm.assume", library.VOID, library.FALSE)
    return call.original
