import operator
import os
import socket
import sys
import time
from functools import partial

import pytest

from burnish.errors import InputError
from burnish.workers import Crashed, Done, Resources, TimedOut, cluster, map_items
from tests.support.cluster import dask_cluster


@pytest.fixture(scope="module")
def address():
    with dask_cluster() as address:
        yield address


def test_a_cluster_gives_the_local_results(address):
    function, items = partial(operator.add, ("shared",)), [(len, number) for number in range(300)]
    remote = [outcome.unwrap() for outcome in map_items(function, items, Resources(cluster=address))]
    assert remote == [outcome.unwrap() for outcome in map_items(function, items, Resources())]


def test_crashes_and_time_outs_cost_one_item(address):
    items = ["1", "__import__('os').abort()", "__import__('time').sleep(600)", "1 / 0", "2"]
    outcomes = list(map_items(eval, items, Resources(cluster=address, timeout=1)))
    assert [type(outcome) for outcome in outcomes] == [Done, Crashed, TimedOut, Crashed, Done]
    assert isinstance(outcomes[3].error, ZeroDivisionError)


def test_a_killed_worker_loses_nothing(address, tmp_path):
    killed = tmp_path / "killed"
    # An item's parent is the Dask worker that runs it. The folder makes this one kill only once.
    kill_once = f"(os := __import__('os')).path.exists(p := {str(killed)!r}) or os.mkdir(p) or os.kill(os.getppid(), 9)"
    items = [f"{number}" if number != 70 else f"({kill_once}) and 70" for number in range(200)]
    outcomes = map_items(eval, items, Resources(cluster=address))
    assert [outcome.unwrap() for outcome in outcomes] == list(range(200))
    assert killed.exists()


def test_closing_frees_the_cluster(address):
    outcomes = map_items(time.sleep, [0] * 64 + [0.5] * 4000, Resources(cluster=address))
    next(outcomes)
    outcomes.close()
    # The batches under way would otherwise hold both workers for 32 seconds.
    started = time.monotonic()
    assert [outcome.unwrap() for outcome in map_items(abs, [-1], Resources(cluster=address))] == [1]
    assert time.monotonic() - started < 25


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot reach a Dask scheduler at {address}"):
            list(map_items(os.strerror, [1], Resources(cluster=address)))


def test_a_missing_extra_names_its_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install 'burnish\[cluster\]'"):
        list(map_items(os.strerror, [1], Resources(cluster="tcp://127.0.0.1:1")))
