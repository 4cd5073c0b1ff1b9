"""Commands on a real Dask cluster, whose workers do not share the user's folder."""

import os
import signal
from pathlib import Path

import pytest

from burnish import api
from tests.support.cli import burnish
from tests.support.cluster import dask_cluster
from tests.support.compile import write

PAIR = """
define i8 @src(i8 %x) {{
  %a = and i8 %x, {0}
  %b = or i8 %x, {0}
  %sum = add i8 %a, %b
  ret i8 %sum
}}
define i8 @tgt(i8 %x) {{
  %sum = add i8 %x, {1}
  ret i8 %sum
}}
"""
PAIRS = 12


@pytest.fixture(scope="module")
def address():
    with dask_cluster() as address:
        yield address


@pytest.fixture(autouse=True)
def pairs(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(PAIRS):
        text = PAIR.format(number + 1, 5).replace("(i8 %x)", "(i8 noundef %x)")
        write(Path("pairs"), f"{number:02}.ll", text)


def untimed(value):
    if isinstance(value, dict):
        return {key: untimed(member) for key, member in value.items() if key != "seconds"}
    return list(map(untimed, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(
    "words",
    ["verify pairs", "superopt pairs/04.ll --search enumerate", "analyze faults pairs/04.ll"],
    ids=lambda words: words.partition(" pairs")[0],
)
def test_a_cluster_gives_the_local_results(address, words):
    local = burnish(*words.split(), "--json", "--timeout", 120)
    remote = burnish(*words.split(), "--json", "--timeout", 120, "--cluster", address)
    assert local.records
    assert (remote.status, untimed(remote.records)) == (local.status, untimed(local.records))


def test_a_report_from_a_cluster_is_the_local_one(address):
    write(Path(), "a.c", (Path(__file__).parents[2] / "examples" / "zscores.c").read_text())
    local, remote = burnish("report", "a.c", "--json"), burnish("report", "a.c", "--json", "--cluster", address)
    assert {"remark", "pointers", "growth"} <= {record["kind"] for record in local.records}
    assert (remote.status, untimed(remote.records)) == (0, untimed(local.records))


def test_the_workers_need_no_copy_of_the_files(address):
    result = burnish("analyze", "likely", "pairs/04.ll", "--cluster", address)
    assert (result.status, result.stderr) == (0, "")


def test_a_worker_killed_during_verify_loses_no_verdict(address):
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]

    def kill_once(done, total):
        if done and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    resources = api.Resources(cluster=address, progress=kill_once)
    verdicts = [result.verdict for result in api.verify(api.Sources(["pairs"]), resources=resources)]
    assert not victims
    assert verdicts == ["proved" if number == 4 else "refuted" for number in range(PAIRS)]
