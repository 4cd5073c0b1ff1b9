import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from burnish.errors import InputError, Position
from burnish.workers import Crashed, Done, Resources, TimedOut, WorkerError, isolate, map_items
from burnish.workers.process import Worker


def misbehave(item):
    if item == "hang":
        time.sleep(600)
    if item == "abort":
        os.write(2, b"last words\n")
        os.abort()
    if item == "raise":
        raise InputError("no good", Position("a.c", 3))
    return os.getpid()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def all_end(pids):
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(is_running, pids))


def test_a_closure_runs_in_another_process_and_changes_nothing_here():
    seen = []
    assert isolate(lambda: seen.append(1) or os.getpid()).unwrap() != os.getpid()
    assert seen == []


def test_a_worker_that_waits_for_a_child_at_work_is_not_idle():
    worker = Worker(lambda _: isolate(lambda: any(itertools.repeat(0))), None)
    try:
        worker.start(0, timeout=600)
        children = Path(f"/proc/{worker._pid}/task/{worker._pid}/children")
        while not children.read_text():
            time.sleep(0.01)
        # As if a loaded machine had kept it waiting until the clock's deadline.
        worker.deadline = 0
        assert not worker.is_out_of_time()
    finally:
        worker.kill()


def test_a_result_larger_than_a_pipe_arrives_whole():
    assert isolate(lambda: b"x" * 3_000_000).unwrap() == b"x" * 3_000_000


def test_the_time_limit_holds_against_code_that_keeps_the_interpreter_lock():
    outcome = isolate(lambda: 10**10**9, timeout=0.05)
    assert isinstance(outcome, TimedOut)
    with pytest.raises(WorkerError, match="out of time"):
        outcome.unwrap()


def test_the_memory_limit_counts_from_what_is_inherited():
    assert isolate(lambda: len(bytearray(1 << 20)), memory=1 << 26).unwrap() == 1 << 20
    assert isolate(lambda: len(bytearray(1 << 30)), memory=1 << 26).reason == "out of memory"


def test_a_crash_names_its_signal_and_last_words(capfd):
    outcome = isolate(lambda: misbehave("abort"))
    assert (outcome.reason, outcome.error) == ("ended by signal 6 (Aborted): last words", None)
    assert capfd.readouterr().err == ""


def test_what_a_healthy_worker_prints_is_passed_on(capfd):
    isolate(lambda: os.write(2, b"a warning\n"))
    assert capfd.readouterr().err == "a warning\n"


def test_an_exception_comes_back_with_its_traceback():
    with pytest.raises(InputError, match=r"a\.c:3: error: no good") as raised:
        isolate(lambda: misbehave("raise")).unwrap()
    assert "in misbehave" in raised.value.__notes__[0]


def test_what_cannot_be_pickled_is_a_crash_of_that_item():
    def fail():
        raise ValueError(threading.Lock())

    assert isinstance(isolate(threading.Lock).error, TypeError)
    assert isinstance(isolate(fail).error, WorkerError)


def test_a_failure_costs_its_own_item_only():
    outcomes = map_items(misbehave, ["ok", "hang", "abort", "ok", "raise", "ok"], Resources(jobs=2, timeout=1))
    assert [type(outcome) for outcome in outcomes] == [Done, TimedOut, Crashed, Done, Crashed, Done]


def test_workers_are_reused_and_outcomes_keep_their_order():
    reports = []
    resources = Resources(jobs=3, progress=lambda *report: reports.append(report))
    values = [outcome.unwrap() for outcome in map_items(lambda n: (n, os.getpid()), range(500), resources)]
    assert [number for number, _ in values] == list(range(500))
    assert len({pid for _, pid in values}) == 3
    assert reports == [(done, 500) for done in range(501)]


def test_outcomes_stream_and_closing_ends_the_work():
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    outcomes = map_items(misbehave, ["ok", "hang"], Resources(jobs=1))
    pid = next(outcomes).unwrap()
    outcomes.close()
    assert not is_running(pid)
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors


def test_a_job_may_itself_isolate():
    outcomes = map_items(lambda item: isolate(lambda: misbehave(item)), ["abort", "ok", "abort"], Resources(jobs=2))
    assert [type(outcome.unwrap()) for outcome in outcomes] == [Crashed, Done, Crashed]


NESTED_JOBS = """
import os, signal, subprocess
from burnish.workers import Resources, isolate, map_items

def inner(outer):
    tool = subprocess.Popen(["sleep", "600"])
    os.write(1, f"{outer} {os.getpid()} {tool.pid}\\n".encode())
    tool.wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
list(map_items(lambda _: isolate(lambda: inner(os.getppid())), range(4), Resources(jobs=2)))
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_descendant_outlives_the_parent(ending):
    with subprocess.Popen([sys.executable, "-c", NESTED_JOBS], stdout=subprocess.PIPE) as parent:
        pids = [int(pid) for _ in range(2) for pid in parent.stdout.readline().split()]
        assert len(pids) == 6 and all(map(is_running, pids))
        parent.send_signal(ending)
        assert parent.wait(20) == -ending
    assert all_end(pids)


@pytest.mark.parametrize("limits", [{"jobs": 0}, {"timeout": 0}, {"timeout": float("nan")}])
def test_senseless_limits_are_refused(limits):
    with pytest.raises(InputError, match="must be"):
        Resources(**limits)


def test_a_fork_that_closes_inherited_work_leaves_its_workers_alone():
    outcomes = map_items(abs, range(20), Resources(jobs=2))
    assert next(outcomes).unwrap() == 0
    isolate(outcomes.close, timeout=30).unwrap()
    assert [outcome.unwrap() for outcome in outcomes] == list(range(1, 20))
