import pytest

from tests.support.fuzzing import BITCODE, FORMATS, IR, fuzz


@pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.name)
def test_a_mutant_is_read_soundly_or_refused(format, tmp_path):
    # Each mutant of IR costs a process.
    counts = fuzz(format, tmp_path, range(20 if format in (IR, BITCODE) else 300))
    assert counts["accepted"] and counts["refused"]
