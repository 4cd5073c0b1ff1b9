"""Running the command line as a user does."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burnish.cli.main import run

BURNISH = [sys.executable, "-m", "burnish"]


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def records(self) -> list[dict[str, Any]]:
        """The output of `--json`."""
        return [json.loads(line) for line in self.stdout.splitlines()]


def burnish(*words: object) -> Result:
    """Run `burnish WORDS` in this process, which saves its start-up. Sees only what goes through `sys.stdout`."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = run([str(word) for word in words])
    return Result(status, stdout.getvalue(), stderr.getvalue())


def burnish_process(*words: object, cwd: Path | None = None, stdin: str = "") -> Result:
    """Run `burnish WORDS` as a process of its own, as `cc` and programs that print need."""
    command = [*BURNISH, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True, errors="replace", timeout=240)
    return Result(done.returncode, done.stdout, done.stderr)
