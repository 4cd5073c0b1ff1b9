"""Every intrinsic of x86 and of AArch64 in the table, against the processor and against qemu."""

from random import Random

import pytest

from tests.support.intrinsics import has_avx2, has_qemu, mismatches


@pytest.mark.skipif(not has_avx2(), reason="needs a processor with AVX2")
def test_x86_intrinsics_give_what_the_processor_gives(tmp_path):
    assert mismatches("x86.", Random(1), 8, tmp_path)[1] == []


@pytest.mark.skipif(not has_qemu(), reason="needs qemu-aarch64")
def test_neon_intrinsics_give_what_qemu_gives(tmp_path):
    assert mismatches("aarch64.", Random(1), 6, tmp_path)[1] == []
