"""Whatever the checker accepts of a mutated proposal behaves as its source does. `benchmarks/proofs.py` tries more."""

from burnish.checker.side_conditions import require_well_formed
from burnish.ir.cfg import CFG
from tests.support import false_proofs
from tests.support.false_proofs import KERNELS, Tally, try_mutants


def test_no_mutant_gets_a_false_proof():
    tally = Tally()
    for name in KERNELS:
        try_mutants(name, 15, tally)
    assert not tally.false_proofs
    assert set(tally.accepted) >= {"unfolding", "separation", "reuse", "saved results", "rewrite", "closed form"}


def test_a_checker_that_accepts_too_much_is_found_out(monkeypatch):
    monkeypatch.setattr(false_proofs, "check", lambda source, steps: require_well_formed(CFG(steps[0].target)))
    tally = Tally()
    try_mutants("factorial", 10, tally)
    assert tally.false_proofs
