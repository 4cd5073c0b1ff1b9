"""Rewrites that C leaves undefined or unspecified. In each file of cases/edits, an edit is marked `@old|new@`."""

import re
from functools import cache
from pathlib import Path

import pytest

from burnish import api
from tests.support.compile import write

FILES = sorted((Path(__file__).parents[1] / "cases" / "edits").glob("*.c"))
CASES = [(file, name) for file in FILES for name in re.findall(r"\b(?:wrong|right)_\w+", file.read_text())]


@pytest.fixture(scope="module")
def results_of(tmp_path_factory):
    """A file is compiled once for all its functions."""

    @cache
    def results(file):
        folder, sides = tmp_path_factory.mktemp("hidden"), (("old.c", r"\1"), ("new.c", r"\2"))
        files = [write(folder, name, re.sub(r"@(.*?)\|(.*?)@", side, file.read_text())) for name, side in sides]
        return {result.function: result for result in api.verify(api.Sources(files))}

    return results


@pytest.mark.parametrize(("file", "name"), CASES, ids=lambda each: getattr(each, "stem", each))
def test_only_the_right_rewrites_are_proved(results_of, file, name):
    result = results_of(file)[name]
    assert not result.error and "out of time" not in result.reason
    assert (result.verdict == "proved") == name.startswith("right"), result
