"""A short seeded run of the fuzzer, and a check that its judges catch a prover that says anything."""

from collections import Counter

import pytest

from burnish.verify import strategy
from burnish.verify.verdict import Judgement, Verdict
from tests.verify.fuzz.c_judging import SANITISING_COMPILER, native_differences
from tests.verify.fuzz.c_pairs import DATA, HEADER, CPair
from tests.verify.fuzz.campaign import Campaign
from tests.verify.fuzz.judging import FALSE_ALARM, FALSE_PROOF

needs_sanitisers = pytest.mark.skipif(SANITISING_COMPILER is None, reason="needs a clang with sanitisers")


def check(outcomes):
    outcomes = dict(outcomes)
    failures = {n: each for n, each in outcomes.items() if each.failure}
    assert not failures
    verdicts = Counter(each.verdict for each in outcomes.values())
    assert verdicts["proved"] >= len(outcomes) // 5 and verdicts["refuted"] > 0


def test_no_verdict_on_ir_is_wrong():
    check(Campaign(seed=0).ir_outcomes(range(50)))


@needs_sanitisers
def test_no_verdict_on_c_is_wrong():
    check(Campaign(seed=0).c_outcomes(range(20)))


@pytest.mark.parametrize(("verdict", "failure"), [(Verdict.PROVED, FALSE_PROOF), (Verdict.REFUTED, FALSE_ALARM)])
def test_a_prover_with_one_answer_is_caught(monkeypatch, verdict, failure):
    monkeypatch.setattr(strategy, "judge", lambda *_: Judgement(verdict, "it always is"))
    failures = Counter(outcome.failure for _, outcome in Campaign(seed=1).ir_outcomes(range(40)))
    assert set(failures) == {"", failure} and failures[failure] >= 5


@needs_sanitisers
def test_native_runs_tell_wrong_edits_from_none(tmp_path):
    header = " ".join([*DATA, HEADER])
    edits = [
        ("return x / 2;", "return x >> 1;"),
        ("return x * 2;", "return x << 1;"),
        ("return p[0];", "return p[0] + (p[4] & 0);"),
        ("free(malloc(4)); return 0;", "malloc(4); return 0;"),
        ("int t = x; s->link = &t; visit(s); return 0;", "{ int t = x; s->link = &t; } visit(s); return 0;"),
        ("return x & y;", "return y & x;"),
    ]
    pairs = [CPair("", (), f"{header}{old}}}", f"{header}{new}}}", False) for old, new in edits]
    assert list(native_differences(dict(enumerate(pairs)), tmp_path)) == [0, 1, 2, 3, 4]
