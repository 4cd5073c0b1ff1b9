import shutil
import subprocess

import pytest

from tests.driver.support import BURNISH_CC
from tests.inject.emulated.support import BOARDS, EXAMPLE


@pytest.fixture(scope="session", params=BOARDS)
def board(request):
    return request.param


@pytest.fixture(scope="session")
def project(board, tmp_path_factory):
    """A copy of the example project, built by its Makefile."""
    if not shutil.which("make"):
        pytest.skip("needs make")
    folder = tmp_path_factory.mktemp("firmware")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.elf"))
    subprocess.run(["make", f"BOARD={board}", f"CC={BURNISH_CC}"], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def plain(project, board):
    return project / f"{board}-plain.elf"


@pytest.fixture(scope="session")
def hardened(project, board):
    return project / f"{board}-hardened.elf"
