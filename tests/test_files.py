import os
import resource
import signal
import stat
import subprocess
import sys

import pytest

from burnish import files
from burnish.errors import InputError
from burnish.files import read_bytes, write_atomically
from burnish.workers import isolate


def test_a_link_is_followed_and_the_mode_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o751)
    link.symlink_to("target")
    write_atomically(link, "né")
    assert link.is_symlink()
    assert target.read_bytes() == "né".encode()
    assert stat.S_IMODE(target.stat().st_mode) == 0o751
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")

    def write_past_the_limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        write_atomically(path, b"x" * 2000)

    with pytest.raises(InputError, match="out: error: cannot write: File too large"):
        isolate(write_past_the_limit).unwrap()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_pipe_is_written_in_place(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(pipe, "through")
        assert reader.read() == "through"
    assert pipe.is_fifo()


def test_standard_output_is_appended_to_even_when_it_is_a_file(tmp_path):
    script = "from burnish.files import *; print('a'); write_atomically(Path('/dev/stdout'), 'b\\n'); print('c')"
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "a\nb\nc\n"


@pytest.mark.parametrize(("name", "cause"), [("missing/out", "No such file"), (".", "Is a directory")])
def test_an_impossible_destination_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"cannot write: {cause}"):
        write_atomically(tmp_path / name, "")


def test_an_enormous_file_is_refused_unread(tmp_path):
    path = tmp_path / "big.ll"
    path.touch()
    os.truncate(path, files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 1 GiB"):
        read_bytes(path)
