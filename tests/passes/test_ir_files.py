"""Each file below `ir/` is a test of one pass in LLVM's style: IR, a RUN line, and what FileCheck must find.

The RUN line also works in a shell. Its output is the new IR, followed by the pass's remarks.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from burnish.passes.pipeline import EARLY, LATE, LOCAL
from tests.support.cli import burnish

FOLDER = Path(__file__).with_name("ir")
FILES = sorted(FOLDER.glob("*/*.ll"))
RUN_LINE = re.compile(r"^; RUN: burnish (.*) 2>&1 \| filecheck %s$", re.MULTILINE)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_the_output_is_as_the_file_says(file, capfd):
    [command] = RUN_LINE.findall(file.read_text())
    done = burnish(*(file if word == "%s" else word for word in shlex.split(command)))
    assert done.status == 0, done.stderr
    output = capfd.readouterr().out + done.stderr
    checked = subprocess.run([sys.executable, "-m", "filecheck", file], input=output, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr + output


def test_each_folder_is_named_for_a_pass():
    assert FILES
    assert {file.parent.name for file in FILES} <= {entry.name for entry in (*EARLY, *LATE, *LOCAL)}
