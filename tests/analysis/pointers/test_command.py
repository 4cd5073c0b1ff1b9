"""`burnish analyze pointers` as a user runs it."""

import json
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from burnish import api
from tests.support.cli import burnish
from tests.support.compile import c_to_ir, write

MAIN = """#include <stdlib.h>
struct box { int *item; };
int a, b, flags[5] = {0, 1, 1, 1, 1};
void poke(struct box *box);
int main(void) {
  struct box box;
  for (int i = 0; i < 100; i++) { box.item = flags[i % 5] ? &a : &b; poke(&box); }
}
"""
POKE = "struct box { int *item; };\nvoid poke(struct box *box) { *box->item = 1; }\n"


@pytest.fixture
def files(tmp_path):
    return [write(tmp_path, "main.c", MAIN), write(tmp_path, "poke.c", POKE)]


def test_a_database_gives_one_record_for_each_dereference(files, tmp_path):
    entries = [{"directory": str(tmp_path), "file": file.name, "command": f"cc -c {file.name}"} for file in files]
    write(tmp_path, "compile_commands.json", json.dumps(entries))
    records = burnish("analyze", "pointers", "-p", tmp_path, "--json").records
    assert [(each["function"], each["line"], each["pointer"], each["access"], each["targets"]) for each in records] == [
        ("poke", 2, "box", "read", {"box": 1}),
        ("poke", 2, "box->item", "write", {"a": 0.5, "b": 0.5}),
    ]


def test_a_profile_replaces_the_estimates_and_checks_them(files, tmp_path):
    profile = tmp_path / "run.profile"
    flags = ["-O2", f"-fburnish-profile-generate={profile}", "-fburnish-profile-pointers", "-o", str(tmp_path / "p")]
    assert api.cc([*flags, *map(str, files)]).status == 0
    subprocess.run([tmp_path / "p"], check=True)
    assert (
        "through 'box->item' reaches a 80%, b 20%"
        in burnish("analyze", "pointers", *files, "--profile", profile).stdout
    )
    (guessed,) = burnish("analyze", "pointers", *files, "--check", profile, "--json").records
    (informed,) = burnish("analyze", "pointers", *files, "--check", profile, "--profile", profile, "--json").records
    assert (guessed["mean_error"], informed["mean_error"]) == pytest.approx((0.15, 0))


def test_the_graph_keeps_names_as_text(tmp_path):
    source = write(tmp_path, '<b>&".c', "void *malloc(unsigned long); int main(void) { int *p = malloc(4); *p = 1; }")
    for name in ("graph.svg", "graph.dot"):
        assert burnish("analyze", "pointers", source, "--graph", tmp_path / name).status == 0
    texts = {node.text for node in ElementTree.parse(tmp_path / "graph.svg").iter() if node.tag.endswith("text")}
    assert texts == {"p", 'malloc at <b>&".c:1', "100%"}
    assert '"p" -> "malloc at <b>&\\".c:1"' in (tmp_path / "graph.dot").read_text()


def test_optimised_ir_without_debug_information_is_analysed(files, tmp_path):
    modules = [write(tmp_path, f"{n}.ll", c_to_ir(text, "-O2")) for n, text in enumerate((MAIN, POKE))]
    records = burnish("analyze", "pointers", *modules, "--json").records
    assert [set(record["targets"]) for record in records] == [{"%box in main"}, {"a", "b"}]


def test_bad_usage_names_its_cause(files, tmp_path):
    for arguments, cause in [
        ([write(tmp_path, "again.c", POKE)], "'poke' is also defined in"),
        (["--profile", files[0]], "this is not a Burnish profile"),
        (["--check", write(tmp_path, "empty", "burnish-profile 1\n")], "-fburnish-profile-pointers"),
        (["--graph", tmp_path / "graph.png"], ".svg or .dot"),
        (["--function", "absent"], "no function 'absent'"),
    ]:
        result = burnish("analyze", "pointers", *files, *arguments)
        assert result.status == 2
        assert cause in result.stderr
