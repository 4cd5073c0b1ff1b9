"""The example with which each page on the compiler opens prints what the page says."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["cc", "loops", "bit-loops", "speculation", "profiles", "rules", "checker"])
def test_the_first_session_of_a_page_is_real(tmp_path, page):
    session = re.search(r"```console\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)[1]
    commands = re.findall(r"^\$ (.*)\n", session, re.MULTILINE)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {**os.environ, "PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}
    script = " && ".join(f"{command} 2>&1" for command in commands)
    output = subprocess.check_output(script, shell=True, cwd=tmp_path, env=environment, text=True)
    assert output == re.sub(r"^\$ .*\n", "", session, flags=re.MULTILINE)
