"""Running LLVM's optimiser again."""

import pytest

from burnish.toolchain import reoptimise
from burnish.toolchain.jobs import Job
from tests.support.compile import write


def test_an_optimiser_that_never_ends_is_stopped(tmp_path, monkeypatch):
    endless = write(tmp_path, "clang", "#!/bin/sh\nwhile :; do :; done\n")
    endless.chmod(0o755)
    monkeypatch.setattr(reoptimise, "_LEAST_SECONDS", 1)
    with pytest.raises(reoptimise.LlvmFailure, match="status -9"):
        reoptimise.optimise("", Job((str(endless), "-cc1", "-O2")))
