"""Rewrites that C leaves undefined or unspecified. In each file of cases/edits, an edit is marked `@old|new@`."""

import re
from functools import cache
from pathlib import Path

import pytest

from burnish.inputs import Unit
from burnish.verify import strategy
from burnish.verify.frontend.files import Files
from burnish.verify.frontend.judging import judge_pair, settle
from burnish.verify.frontend.pairs import read_obligations
from burnish.verify.verdict import Assumptions
from tests.support.compile import write

FILES = sorted((Path(__file__).parents[1] / "cases" / "edits").glob("*.c"))
CASES = [(file, name) for file in FILES for name in re.findall(r"\b(?:wrong|right)_\w+", file.read_text())]


@pytest.fixture(scope="module")
def obligations_of(tmp_path_factory):
    """A file is compiled once for all its functions."""

    @cache
    def obligations(file):
        folder, sides = tmp_path_factory.mktemp("hidden"), (("old.c", r"\1"), ("new.c", r"\2"))
        paths = [write(folder, name, re.sub(r"@(.*?)\|(.*?)@", side, file.read_text())) for name, side in sides]
        return read_obligations(Files(*map(Unit, map(Path, paths))))

    return obligations


@pytest.mark.parametrize(("file", "name"), CASES, ids=lambda each: getattr(each, "stem", each))
def test_only_the_right_rewrites_are_proved(obligations_of, monkeypatch, file, name):
    # The prover is judged alone, with no limit on its time. A search for a counterexample could only hide its fault.
    for search in ("find_difference", "refute", "_bounded"):
        monkeypatch.setattr(strategy, search, lambda *_, **__: None)
    obligations = obligations_of(file)
    bodies = {} if name in obligations.symbols else {name: judge_pair(obligations.pair(name), Assumptions(), None)}
    judgement = settle(obligations, name, bodies)
    assert (judgement.verdict == "proved") == name.startswith("right"), judgement.reason
