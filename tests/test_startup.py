"""The launchers, and the first steps of a process."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.compile import write

SOURCE = "int f(int x) { return x; }\n"


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """A folder of scripts as an installer leaves it."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "a.c", SOURCE)
    folder = shutil.copytree(Path(__file__).parents[1] / "launchers", tmp_path / "bin")
    entry = f"#!{sys.executable}\nimport sys\nfrom burnish.cli.main import main\nsys.exit(main())\n"
    write(folder, "burnish-main", entry).chmod(0o755)
    return folder


def run(*command, **settings):
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120, **settings)
    return done.returncode, done.stderr


@pytest.mark.parametrize("command", ["bin/burnish-cc", "bin/burnish-c++ -xc++", "bin/burnish cc", "./linked"])
def test_the_python_settings_of_a_build_do_not_reach_the_compiler(scripts, command):
    Path("linked").symlink_to(scripts / "burnish-cc")
    write(Path("isolated"), "sitecustomize.py", "import sys; sys.path.clear()")
    environment = {**os.environ, "PYTHONPATH": "isolated", "PYTHONHOME": "absent", "PYTHONVERBOSE": "1"}
    environment |= dict.fromkeys(
        ["PYTHONUTF8", "PYTHONMALLOC", "PYTHONIOENCODING", "PYTHON_GIL", "__PYVENV_LAUNCHER__"], "other"
    )
    environment |= dict.fromkeys(["PYTHONUTF8", "PYTHONINTMAXSTRDIGITS"], "other")
    environment |= {"PYTHONCOERCECLOCALE": "warn", "LC_ALL": "C", "MAKEFLAGS": "-- PYTHON-3=* 'PYTHON\n"}
    assert run(*command.split(), "-O2", "-c", "a.c", env=environment) == (0, "")
    assert Path("a.o").exists()


def test_a_failure_is_seen_although_the_parent_ignores_its_children(scripts):
    command = [scripts / "burnish-main", "cc", "-O2", "-c", write(Path(), "bad.c", "#error wrong")]
    status, errors = run(*command, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert status == 1 and "bad.c:1:2: error: wrong" in errors


@pytest.mark.parametrize("closed", [0, 1, 2])
@pytest.mark.parametrize("words", ["cc -O2 -c a.c", "cc -O2 -S -x c - -o -", "--version"])
def test_a_closed_standard_stream_is_the_null_device(scripts, words, closed):
    outcome = run(scripts / "burnish", *words.split(), stdin=subprocess.DEVNULL, preexec_fn=lambda: os.close(closed))
    assert outcome == (0, "")


@pytest.mark.skipif(run("env", "--block-signal=INT", "true")[0] != 0, reason="needs GNU env")
@pytest.mark.parametrize("words", ["cc -O2 -c a.c", "--version"])
def test_an_interrupt_before_burnish_is_imported_gives_no_traceback(scripts, words):
    entry = scripts / "burnish-main"
    entry.write_text(entry.read_text().replace("import sys", "import os, sys; os.kill(os.getpid(), 2)"))
    outcome = run(scripts / "burnish", *words.split(), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert outcome == (-signal.SIGINT, "")
