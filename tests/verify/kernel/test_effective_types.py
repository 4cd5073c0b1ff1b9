"""The tester refutes these cases first, which would hide a false proof of them."""

from pathlib import Path

import pytest

from burnish import api
from burnish.workers import Resources
from tests.verify.fuzz.judging import without_testing

CASES = Path(__file__).parents[1] / "cases" / "c"


@pytest.mark.parametrize("name", ["loop_entered_with_other_type", "region_leaves_other_type"])
def test_the_prover_alone_sees_that_memory_has_another_type(name):
    sources = api.Sources([CASES / f"{name}.{side}.c" for side in ("old", "new")], ["-O2"])
    with without_testing():
        (result,) = api.verify(sources, assumptions=api.Assumptions(unroll=1), resources=Resources(jobs=1))
    assert result.verdict != "proved"
    assert "time" not in result.reason
