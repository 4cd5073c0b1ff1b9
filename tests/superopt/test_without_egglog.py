"""egglog is an extra. Without it the other searches run, and the user hears of that once."""

import math
import sys

import pytest

from burnish import api
from burnish.superopt.search import _Search
from tests.support.cli import burnish
from tests.support.compile import run_program, write
from tests.support.expressions import problem

HINT = "pip install 'burnish[egraph]'"
UP = "unsigned up(unsigned x) { return (x & 1) + (x >> 1); }"


@pytest.fixture(autouse=True)
def without_egglog(monkeypatch):
    monkeypatch.setitem(sys.modules, "egglog", None)


def test_the_command_goes_on_with_the_other_searches(tmp_path):
    result = burnish("superopt", write(tmp_path, "up.c", UP + UP.replace("up", "again")), "--timeout", "60", "--json")
    assert result.status == 0 and [record["improved"] for record in result.records] == [True, True]
    assert result.stderr.count(HINT) == 1


def test_the_turn_of_the_e_graph_is_skipped(monkeypatch):
    monkeypatch.setattr(_Search, "_enumerate_quickly", lambda _self: iter(()))
    search = _Search(problem("add(mul(xor(mul(x, y), lshr(z, 3)), add(z, y)), lshr(x, 7))"), None, math.inf)
    while not search.walks.proposals:
        assert search.take_turn(math.inf)
    assert not any("e-graph" in searched for searched in search.result().searched)


def test_asking_for_that_search_is_an_error(tmp_path):
    result = burnish("superopt", write(tmp_path, "up.c", UP), "--search", "egraph")
    assert result.status == 2 and HINT in result.stderr


def test_another_search_by_name_needs_no_hint(tmp_path):
    result = burnish("superopt", write(tmp_path, "up.c", UP), "--search", "enumerate", "--timeout", "60")
    assert (result.status, result.stderr) == (0, "")


def test_a_build_warns_once_and_still_searches(tmp_path, capfd):
    main = "unsigned up(unsigned); int main(void) { return up(13); }"
    files = [write(tmp_path, "up.c", UP), write(tmp_path, "main.c", main)]
    result = api.cc(["-O2", "-fsuperopt=60", *files, "-o", tmp_path / "up"])
    assert any(remark.pass_name == "superopt" and remark.applied for remark in result.remarks)
    assert capfd.readouterr().err.count(HINT) == 1
    assert run_program(tmp_path / "up").returncode == 7
