"""Generated nests print clang's bits. `benchmarks/numeric_nests.py` tries thousands."""

from tests.support.numeric_nests import compare_with_clang, without_cost_model


def test_every_legal_schedule_keeps_the_bits(tmp_path):
    with without_cost_model():
        result = compare_with_clang(tmp_path, range(16), ["-O2"])
    assert not result.different and not result.complaints
    assert len(result.transformed) >= 8
