"""The examples of docs/api.md run, and print what the page says."""

import re
from pathlib import Path

import pytest

from burnish import api

MANUAL = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


def test_each_example_prints_what_follows_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scope, compared = {"__name__": "__main__"}, 0
    for language, text in BLOCKS:
        if language == "c":
            Path(text.split()[1]).write_text(text)
        elif language == "python":
            exec(text, scope)
        else:
            assert capsys.readouterr().out == text
            compared += 1
    assert compared == 4
    assert "A division in a loop." in Path("report.html").read_text()


def test_the_table_names_only_what_exists():
    rows = [line.split("|")[2:] for line in MANUAL.splitlines() if line.startswith("|")]
    names = set(re.findall(r"`(\w+)`", str(rows)))
    assert len(names) > 30 and names <= set(api.__all__)


def test_one_name_is_not_taken_for_a_list_of_letters():
    with pytest.raises(TypeError, match="lists"):
        api.Sources("sums.c")
