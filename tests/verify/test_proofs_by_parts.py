"""Edited callees are proved once, and their callers then take them for outside code."""

import pytest

from burnish import api
from burnish.verify import strategy
from burnish.verify.frontend import examination
from tests.support.compile import write
from tests.verify.fuzz.judging import without_testing
from tests.verify.judging import verdict_on_edit

PROGRAM = """
int printf(const char *, ...);
unsigned even(unsigned n);
unsigned leaf(unsigned x) {{ return {leaf}; }}
static unsigned digit(unsigned x) {{ return {digit}; }}
unsigned odd(unsigned n) {{ return n ? {odd} : 0; }}
unsigned even(unsigned n) {{ return n ? {even} : 1; }}
unsigned middle(unsigned x) {{ char text[8] = "%u"; printf(text, x); return leaf(x) + odd(x); }}
unsigned top(unsigned x) {{ unsigned s = 0; while (x--) s += middle(x); return {top}; }}
unsigned small(unsigned x) {{ return digit(x & 7); }}
"""
OLD = {"leaf": "x * 2", "digit": "x % 10", "odd": "even(n - 1) * 2", "even": "odd(n - 1) * 4", "top": "s * 8"}
NEW = {"leaf": "x + x", "digit": "x", "odd": "even(n - 1) << 1", "even": "odd(n - 1) << 2", "top": "s << 3"}


def verdicts(folder, functions, **edits):
    files = [write(folder, "old.c", PROGRAM.format(**OLD)), write(folder, "new.c", PROGRAM.format(**NEW | edits))]
    results = api.verify(api.Sources(files), functions=functions, assumptions=api.Assumptions(unroll=2))
    return {result.function: result.verdict for result in results}


def test_edits_at_each_level_and_in_mutual_recursion_are_proved(tmp_path):
    functions = ["leaf", "odd", "even", "middle", "top"]
    assert verdicts(tmp_path, functions) == dict.fromkeys(functions, "proved")


def test_a_callee_that_is_right_only_for_its_caller_is_inlined(tmp_path):
    assert verdicts(tmp_path, ["digit", "small"]) == {"digit": "proved", "small": "proved"}


@pytest.mark.parametrize(
    "edit",
    [{"leaf": "x + 2"}, {"even": "odd(n - 1) << 3"}, {"odd": "odd(n)"}, {"odd": "even(n) << 1"}],
    ids=lambda edit: str(*edit.values()),
)
def test_a_wrong_part_spoils_each_function_that_leads_to_it(tmp_path, monkeypatch, edit):
    spoilt = ["middle", "top", *(["leaf"] if "leaf" in edit else ["odd", "even"])]
    # Only proofs are in question, and the search for a counterexample to endless recursion is long.
    monkeypatch.setattr(strategy, "refute", lambda _problem: None)
    monkeypatch.setattr(examination, "_LAST_SEARCH", examination._NO_SEARCH)
    with without_testing():
        assert "proved" not in verdicts(tmp_path, spoilt, **edit).values()


#: `@old|new@` marks an edit. Each is harmless in `leaf` but for what `top` has left unwritten.
UNWRITTEN = {
    "bit_field": "struct s { unsigned a : 1, b : 7; };"
    "int leaf(struct s *p) { @if (p->a) return 1; return 0;|if (p->b) return p->a; return p->a;@ }"
    "int top(void) { struct s x; x.a = 1; return leaf(&x); }",
    "masked_bytes": "int leaf(short *p) { if (*p@ & 255|@) return *(char *)p; return 0; }"
    "int top(void) { short x; *(char *)&x = 0; return leaf(&x); }",
}


@pytest.mark.parametrize("name", UNWRITTEN)
def test_a_callee_may_not_branch_on_what_its_caller_left_unwritten(tmp_path, name):
    assert verdict_on_edit(tmp_path, UNWRITTEN[name], "top") in ("refuted", "unknown")


def test_a_caller_that_is_always_undefined_is_said_to_be(tmp_path):
    text = "int leaf(int x) {{ return {0}; }} int top(int x) {{ int *p = 0; *p = 1; return leaf({0}); }}"
    files = [write(tmp_path, "old.c", text.format("x * 2")), write(tmp_path, "new.c", text.format("x + x"))]
    (result,) = api.verify(api.Sources(files), functions=["top"])
    assert "the source always has undefined behaviour" in result.reason
