"""LLVM's promotion of variables would mend each of the wrong rewrites, so that it came out as the original."""

import re

import pytest

from tests.support.cli import burnish
from tests.support.compile import write

#: Between `@` signs stand the old and the new text.
WRONG = {
    "unwritten": "(int c) { int s @= 5|@; if (c) s = 5; return s; }",
    "unwritten_member": "(int c) { struct { int a, b; } s @= {0}|@; s.a = c; if (c) s.b = 0; return s.a + s.b; }",
    "no_return": "(int c) { if (c) return 1; @return 1;|@ }",
    "declared_again": "(int n) { int r = 0; @int t;|@ for (int i = 0; i < n; i++) { @|int t;@ if (!i) t = 7; r ^= t; }"
    " return r; }",
    "array_declared_again": "(int n) { int r = 0; @int t[2];|@ for (int i = 0; i < n; i++) { @|int t[2];@"
    " if (!i) t[n & 1] = 7; r ^= t[n & 1]; } return r; }",
    "past_the_end": "(int x) { int a[2]; a[0] = x; a[@1|2@] = x; return a[0]; }",
    "strays": "(int x) { int a[2]; @a[0]|(a + 5)[-5]@ = x; return a[0]; }",
    "copies_too_much": "(char *p) { int w[@2|1@]; __builtin_memcpy(w, p, 8); return w[0]; }",
    "out_of_scope": "(int x) { int *p; @int y;|@ { @|int y;@ y = x; p = &y; } return *p; }",
}
RIGHT = {
    "written_when_used": "(unsigned *a, int n, int c) { unsigned t, s = 0; if (c) t = *a;"
    " for (int i = 0; i < n; i++) if (c) s += @t * 2|t << 1@; return s; }",
    "leaves_a_scope": "(int n) { void fill(int *); int s = 0; for (int i = 0; i < n; i++) { int x; fill(&x);"
    " if (x < 0) break; s ^= @x * 2|x + x@; } return s; }",
    "punned": "(float f) { @union { float f; int i; } v; v.f = f; return v.i;"
    "|int i; __builtin_memcpy(&i, &f, 4); return i;@ }",
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder, text = (
        tmp_path_factory.mktemp("c"),
        "".join(f"int {name}{rest}\n" for name, rest in (WRONG | RIGHT).items()),
    )
    files = (
        write(folder, name, re.sub(r"@(.*?)\|(.*?)@", side, text))
        for name, side in (("old.c", r"\1"), ("new.c", r"\2"))
    )
    records = burnish("verify", *files, "--json", "--timeout", "60").records
    return {record["function"]: record["verdict"] for record in records}


@pytest.mark.parametrize("name", WRONG | RIGHT)
def test_only_the_right_rewrites_are_proved(verdicts, name):
    assert verdicts[name] == ("proved" if name in RIGHT else "refuted")
