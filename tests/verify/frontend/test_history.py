"""`verify --git` and two folders: no change of behaviour may pass."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from burnish.inputs import Unit
from burnish.verify.frontend.amalgamations import further_words, private_names
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.preprocess import preprocessed
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.outline import Outline
from burnish.verify.frontend.unread import Build, why_it_matters
from burnish.verify.verdict import ANY_LINE
from tests.support.cli import burnish
from tests.support.compile import write

DECLARED = "void note(), exit(int), longjmp(void *, int), *place; int abs(int), printf(const char *, ...), snprintf();"
ONE_OR_TWO = "#define N 1\n#else\n#define N 2\n#endif\nint f(void) { return @N|1@; }"
HALVES = {"old.c": "x / 2", "new.c": "x >> 1"}


def returning(name, value, before=""):
    return f"{before}\nint {name}(int x) {{ return {value}; }}\n"


def database(*files, flags=()):
    return json.dumps([{"directory": ".", "file": each, "arguments": ["gcc-12", *flags, "-c", each]} for each in files])


def git(*words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def put(files):
    for name, content in files.items():
        Path(name).unlink(missing_ok=True)
        if isinstance(content, Path):
            Path(name).symlink_to(content)
        elif content is not None:
            write(Path(), name, content)


def change(old, new):
    """Commit the old files, and leave the new ones in the working tree."""
    git("init", "-q")
    put(old)
    git("add", ".")
    git("commit", "-qm", "old")
    put(new)


def verdicts(*words):
    result = burnish("verify", *words, "--json", "-j1")
    return result.status, {
        (each["file"] if each["function"] == "<file>" else each["function"]): each["verdict"] for each in result.records
    }


def is_covered_by_its_part(part, whole):
    parts, texts = [], []
    for folder, half in HALVES.items():
        parts.append(Compiled(Unit(write(Path(folder), "part.c", part.replace("HALF", f"({half})")))))
        texts.append(preprocessed(Unit(write(Path(folder), "whole.c", whole))))
    words = further_words(texts, [tuple(parts)])
    return words is not None and words.isdisjoint(private_names(*parts))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_changes_are_found_through_all_that_a_file_includes():
    includes = '#include "part.c"\n#include "arch/bits.h"\n#include "api.h"\n'
    optional = '#if __has_include("local.h")\n#define LEVEL 2\n#else\n#define LEVEL 1\n#endif\n'
    uses = {"part": "helper()", "bits": "BITS", "level": "LEVEL", "same": "x"}
    old = {
        "a é.c": includes + optional + "".join(returning(*each) for each in uses.items()),
        "part.c": "static int helper(void) { return 1; }",
        "api.h": "static inline int unused(int x) { return x; }",
        "other/api.h": "#define OTHER 1",
        "x/bits.h": "#define BITS 32",
        "y/bits.h": "#define BITS 64",
        "arch": Path("x"),
    }
    new = {name: old[name].replace("1", "2").replace("return x", "return ~x") for name in list(old)[1:4]}
    change(old, new | {"arch": Path("y"), "local.h": ""})
    refuted = dict.fromkeys(["helper", "unused", "bits", "level"], "refuted")
    assert verdicts("--git", "HEAD") == (1, refuted | dict.fromkeys(["arch", "local.h", "other/api.h"], "unknown"))


def test_moved_code_and_data_are_followed_from_a_subfolder(monkeypatch):
    new = {
        "old.c": None,
        "lib/new.c": "int table[] = {1, 2};" + returning("f", "third(x)", "int third(int);"),
        "lib/third.c": returning("third", "x / 3"),
    }
    change({"old.c": "int table[] = {1, 2};" + returning("f", "x / 3")}, new)
    before = git("status", "--porcelain")
    monkeypatch.chdir("lib")
    assert verdicts("--git", "HEAD") == (0, {"f": "proved", "third": "proved"})
    assert git("status", "--porcelain") == before


@pytest.mark.parametrize(
    ("name", "others"),
    [("real", {"real.c": "int real(x) int x; { return 2; }"}), ("getpgid", {})],
    ids=["project", "library"],
)
def test_a_stub_is_not_taken_for_a_helper(name, others):
    old = {"a.c": returning("f", "1", f"int {name}(int);"), "stub.c": returning(name, "1")}
    change(old | others, {"a.c": returning("f", f"{name}(x)", f"int {name}(int);")})
    status, found = verdicts("--git", "HEAD")
    assert status != 0 and found["f"] != "proved"


def test_changes_are_found_that_only_assembly_or_an_unused_function_reads():
    old = {
        "a.c": '#include "a.h"\n__asm__(".incbin \\"a.bin\\"");',
        "a.h": "#define SIZE 1\nenum { TOP = 1 };\nstatic inline int top(void) { return TOP; }",
        "a.bin": "1",
        "start.S": '#include "a.h"\n.long SIZE',
    }
    change(old, {name: old[name].replace("1", "2") for name in ("a.h", "a.bin")})
    assert verdicts("--git", "HEAD") == (1, {"top": "refuted"} | dict.fromkeys(["a.bin", "start.S", "a.h"], "unknown"))


@pytest.mark.parametrize("between", ["project/config.h", "library/config.h"], ids=["ignored", "outside"])
def test_a_change_is_followed_through_a_header_that_git_does_not_know(between, monkeypatch):
    put({between: '#include "options.h"', "project/.gitignore": "config.h", "library/other.h": ""})
    monkeypatch.chdir("project")
    old = {"a.c": returning("f", "LEVEL", '#include "config.h"'), "b.c": '#include "options.h"\nint unrelated;'}
    change(old | {"options.h": "#define LEVEL 1"}, {"options.h": "#define LEVEL 2"})
    assert verdicts("--git", "HEAD", f"--cflags=-I{Path.cwd().parent}/library") == (1, {"f": "refuted"})


def test_a_file_that_includes_a_proved_one_may_export_its_statics():
    old, new = (
        returning("f", "half(x & 255)", f"static int half(int x) {{ return {each}; }}") for each in HALVES.values()
    )
    change({"a.c": old, "all.c": '#define static\n#include "a.c"\n'}, {"a.c": new})
    assert verdicts("--git", "HEAD") == (1, {"half": "refuted"})


def test_a_new_symbol_may_replace_a_weak_one():
    old = returning("hook", 0, "__attribute__((weak))") + returning("f", "fresh", "static int fresh;")
    old += "#ifdef A\n" + returning("rare", 0, "__attribute__((weak))") + "#endif\n"
    change({"a.c": old}, {"b.c": "".join(returning(name, 1) for name in ("hook", "fresh", "rare"))})
    assert verdicts("--git", "HEAD") == (3, {"hook": "unknown", "fresh": "proved", "rare": "unknown"})


def test_a_new_symbol_may_replace_one_in_a_file_that_is_linked_as_a_helper():
    change({"a.c": f"#ifdef A{returning('hook', 0)}#endif"}, {"b.c": returning("hook", 1)})
    assert verdicts("--git", "HEAD") == (3, {"hook": "unknown"})


def test_each_revision_is_read_as_its_own_database_says():
    text = returning("flag", "N") + returning(
        "branch", "M", "#ifdef __clang__\n#define M 0\n#else\n#define M N\n#endif"
    )
    old, new = ({"compile_commands.json": database("a.c", flags=[flag])} for flag in ("-DN=1", "-DN=2"))
    change(old | {"a.c": "#include <burnish.h>\n" + text}, new)
    assert verdicts("--git", "HEAD") == (1, {"flag": "refuted", "branch": "refuted"})


def test_the_index_can_be_compared_and_the_result_written_as_sarif():
    change({"a.c": returning("f", 1)}, {"a.c": returning("f", 2)})
    git("add", ".")
    put({"a.c": returning("f", 1)})
    assert burnish("verify", "--git", "HEAD", git("write-tree"), "--sarif", "out.sarif", "-j1").status == 1
    [result] = json.loads(Path("out.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (result["level"], place["artifactLocation"]["uri"], place["region"]) == ("error", "a.c", {"startLine": 2})


def test_two_folders_read_their_own_hidden_headers():
    text = returning("f", "g()", '#include ".config/n.h"\nstatic int g(void) { return N; }')
    put({"old/a.c": text, "new/a.c": text, "old/.config/n.h": "#define N 1", "new/.config/n.h": "#define N 2"})
    assert verdicts("old", "new", "--function", "f") == (1, {"f": "refuted"})


def test_bad_input_is_named(tmp_path):
    text = returning("f", "N", f'#include "{tmp_path}/n.h"')
    change({"a.c": text, "n.h": "#define N 1", "topic": "", "none.json": "[]"}, {"n.h": "#define N 2"})
    git("branch", "topic")
    causes = {
        ("absent",): "git knows no revision",
        ("HEAD", "absent"): "neither version has",
        ("HEAD", "topic"): "both a revision and a path",
        ("HEAD", "--function", "g"): "has the name g",
        ("HEAD", "--assume", "g: 1"): "has the name g",
        ("HEAD", "--assume", "f: 1), (x = 0"): "brackets",
        ("HEAD", "-p", "none.json"): "lists no C file",
    }
    for words, cause in causes.items():
        result = burnish("verify", "--git", *words)
        assert result.status == 2 and cause in result.stderr, words
    result = burnish("verify", "--git", "HEAD")
    assert result.status == 3 and "another version's n.h" in result.stdout


def test_a_precondition_excuses_its_own_function_alone():
    text = """#include <burnish.h>
    int kept(int x) { BURNISH_ASSUME(x >= 0); return HALF; }
    int keeper(int x) { return kept(x & 255); }
    int broken(int x) { BURNISH_ASSUME(x >= 0); return HALF; }
    int breaker(int x) { return broken(x); }
    int narrowed(int x) { BURNISH_ASSUME(x > LEAST); return x > 5; }
    int recursive(unsigned x) { BURNISH_ASSUME(x > 0); return x ? recursive(x - 1) : LEAST; }
    """
    old, new = "#define HALF x / 2\n#define LEAST 0\n", "#define HALF x >> 1\n#define LEAST 10\n"
    change({"a.c": old + text}, {"a.c": new + text})
    records = {each["function"]: each for each in burnish("verify", "--git", "HEAD", "--json", "-j1").records}
    expected = {"kept": "proved", "broken": "refuted", "narrowed": "refuted", "recursive": "unknown"}
    assert {name: each["verdict"] for name, each in records.items()} == expected
    assert records["kept"]["reason"].endswith("assuming `x >= 0` in kept")


def test_every_proof_that_rests_on_a_precondition_says_so():
    put({name: returning("f", "half(x)", "static" + returning("half", half)) for name, half in HALVES.items()})
    result = burnish("verify", *HALVES, "--assume", "f: x >= 0", "--json", "-j1")
    assert result.status == 0
    assert [each["reason"].partition(", assuming ")[2] for each in result.records] == ["`x >= 0` in f"] * 2


def test_a_precondition_that_nothing_satisfies_is_an_error():
    put({name: returning("f", half) for name, half in HALVES.items()})
    result = burnish("verify", *HALVES, "--assume", "f: x > 5", "--assume", "f: x < 3", "-j1")
    assert result.status == 2 and "no input of f satisfies `x > 5` and `x < 3`" in result.stderr


def test_a_broken_file_is_reported_though_it_includes_itself():
    text = '#ifndef ONCE\n#define ONCE\n#include "a.c"\nint f(void) { return 1; }\n#endif\n'
    put({"old/a.c": text, "new/a.c": text.replace("1", "undeclared")})
    result = burnish("verify", "old", "new", "-j1")
    assert result.status != 0 and "undeclared" in result.stdout + result.stderr


def test_a_callee_that_loses_nonnull_is_a_refinement_and_no_equivalence():
    caller = "int f(int *p) { g(p); return p ? 1 : 2; }"
    put({"old.c": f"void g(int *) __attribute__((nonnull)); {caller}", "new.c": f"void g(int *); {caller}"})
    assert verdicts("old.c", "new.c")[1] == {"f": "proved"}
    assert verdicts("old.c", "new.c", "--equivalent")[1] == {"f": "unknown"}


@pytest.mark.parametrize(("old", "new"), [(b"a++ + b", b"a + ++b"), (b"a && b", b"a & &b"), (b'L"a"', b'L "a"')])
def test_spaces_may_change_the_tokens(old, new):
    assert tokens(old) != tokens(new)


@pytest.mark.parametrize(
    ("code", "is_logged"),
    [
        ("void f(void) { note(abs(1),\n(LINE), 0); }", True),
        ("void g(int a, int n) { note(n); } void f(void) { g(0, LINE); }", True),
        ("int g(int a, int n) { return n < 9; } void f(void) { g(0, LINE); }", False),
        ("int h(int m) { return m; } void g(int n) { h(n); } void f(void) { g(LINE); }", False),
        ("int g(int n) { return n; } int f(void) { int (*p)(int) = g; return p(LINE); }", False),
        ("int f(void) { return abs(LINE); }", False),
        ('void f(void) { printf("%d", LINE); }', True),
        ("int apply(int back(int)) { return back(LINE); }", False),
        ("struct { int (*note)(int); } s; void note(int n) {} int f(void) { return s.note(LINE); }", False),
        ("static int g(n) int n; { return n; } int f(void) { return g(LINE); }", False),
        ("int g(int n) __attribute__((cold)) { return n; } int f(void) { return g(LINE); }", False),
        ('int g(int n) { return n; } int h(int) __attribute__((alias("g"))); int f(void) { return h(LINE); }', False),
        ("void cold(int) __attribute__((cold)), other(void); void f(void) { cold(LINE); }", True),
        ("int g(int n) { char a[n]; return sizeof a; } int f(void) { return g(LINE); }", False),
        ("void f(void) { longjmp(place, LINE); }", False),
        ("void f(void) { exit(LINE); }", False),
        ('void f(char *s) { snprintf(s, 9, "%d", LINE); }', False),
        ("int g; int f(void) { __atomic_store_n(&g, LINE, 5); return g; }", False),
        ("int f(void) { char c __attribute__((aligned(LINE))); return _Alignof(c); }", False),
        ("int g; int f(void) { return __sync_add_and_fetch(&g, LINE); }", False),
        ("int n = __extension__(LINE);", False),
        ("int g(int n __attribute__((unused))) { return n; } int f(void) { return g(LINE); }", False),
        ("long g(int n, int a[][n]) { return sizeof *a; } long f(void) { return g(LINE, 0); }", False),
        ('int h(int); int g(int n) { return n; } int f(void) { int h(int) asm("g"); return h(LINE); }', False),
        ("int table[] = {0, LINE, 0};", False),
        ("int f(void) { return (LINE); }", False),
    ],
)
def test_a_line_number_is_hidden_only_if_the_file_does_not_compute_with_it(code, is_logged):
    file = write(Path(), "a.c", DECLARED + code.replace("LINE", "__LINE__"))
    assert (b"%d" % ANY_LINE in Compiled(Unit(file)).preprocessed) == is_logged


@pytest.mark.parametrize(
    ("whole", "is_covered"),
    [
        ('#define API static\n#include "part.c"\nint other(void) { return f(0); }', True),
        ('#include "part.c"\nint other(void) { return half(-1); }', False),
        ('#include "part.c"\nvoid other(void) { shift = 2; }', False),
        ('#define NUMBER signed char\n#include "part.c"', False),
    ],
)
def test_a_file_that_includes_a_changed_one_is_left_out_only_if_it_adds_nothing(whole, is_covered):
    defaults = "#ifndef API\n#define API\n#endif\n#ifndef NUMBER\n#define NUMBER unsigned char\n#endif\n"
    part = "typedef NUMBER n; static int shift = 1; static int half(int x) { return HALF; }"
    part += "API int f(n x) { return (half(x) << x) + shift; }"
    assert is_covered_by_its_part(defaults + part, whole) == is_covered


@pytest.mark.parametrize(
    ("part", "before", "after"),
    [
        ("STATIC int h(int x) { return HALF; }", "#define STATIC", ""),
        ("static const int k; int f(int x) { return HALF + k; }", "", "static const int k = 3;"),
        ("static TYPE v; int f(int x) { v = x; return HALF + v; }", "#define TYPE char", ""),
        ("extern TYPE v; int f(int x) { v = x; return HALF + v; }", "#define TYPE char", ""),
        ("static int h(int x) { return HALF; }", "", '# 1 "system.h" 3\nint g(int x) { return h(x); }'),
        ("static int h(int x) { return HALF; }", "", '__asm__("g: jmp h");'),
        ("static int h(int x) { return HALF; } static int (*t)(int) = h;", "", "int g(int n) { return t(n); }"),
        ("static int k; static void s(void) { k = 1; } int f(int x) { return HALF + k; }", "", "void g() { s(); }"),
        ("int abs(int); int f(int x) { return abs(HALF); }", "static int abs(int n) { return 7; }", ""),
    ],
)
def test_a_file_that_includes_a_changed_one_may_break_what_its_proofs_assume(part, before, after):
    defaults = "#ifndef STATIC\n#define STATIC static\n#endif\n#ifndef TYPE\n#define TYPE int\n#endif\n"
    assert not is_covered_by_its_part(defaults + part, f'{before}\n#include "part.c"\n{after}\n')


def test_a_chosen_function_may_lie_in_a_file_that_includes_the_changed_one():
    whole = returning("other", "f(x)", '#include "part.c"')
    change({"part.c": returning("f", 1), "whole.c": whole}, {"part.c": returning("f", 2)})
    assert verdicts("--git", "HEAD", "--function", "other") == (1, {"other": "refuted"})


def test_changes_are_found_where_no_plain_include_or_token_shows_them():
    old = {
        "forced.c": returning("forced", "FORCED"),
        "forced.cfg": "#define FORCED 1",
        "spliced.c": returning("spliced", "N", '#inc\\\r\nlude "n.cfg"'),
        "n.cfg": "#define N 1",
        "line.c": returning("line", "__builtin_LINE()"),
    }
    change(old, {name: text.replace("1", "2") for name, text in old.items()} | {"line.c": "\n" + old["line.c"]})
    expected = dict.fromkeys(["forced", "spliced", "line"], "refuted")
    assert verdicts("--git", "HEAD", "--cflags=-include forced.cfg") == (1, expected)


def test_files_that_may_include_the_change_and_do_not_compile_share_one_line():
    tests = dict.fromkeys(["t1.c", "t2.c", "t3.c"], '#include "n.h"\n#include "generated.h"')
    change(
        {"a.c": returning("f", "N", '#include "n.h"'), "n.h": "#define N x + x", **tests}, {"n.h": "#define N 2 * x"}
    )
    result = burnish("verify", "--git", "HEAD", "-j1")
    assert result.status == 3 and result.stdout.count("<file>") == 1 and "2 more files; try -p" in result.stdout


def test_a_file_that_includes_a_proved_one_may_call_its_statics_otherwise():
    part = "static int half(int x) { return %s; } int f(unsigned char x) { return half(x); }"
    whole = '#include "part.c"\nint other(int x) { return half(x); }'
    change({"part.c": part % HALVES["old.c"], "whole.c": whole}, {"part.c": part % HALVES["new.c"]})
    assert verdicts("--git", "HEAD") == (1, {"half": "refuted"})


def test_a_file_that_lacks_a_header_matters_only_if_the_change_can_reach_it():
    header = "#ifdef SYSTEM\n#include SYSTEM\n#endif\n" + returning("g", "x + x", "static inline")
    old = {"a.c": returning("f", "x + x", '#include "n.h"'), "n.h": header, "t.c": '#include "n.h"\n#include "made.h"'}
    old["unit.c"] = '#include "a.c"\n#include "made.h"'
    change(old, {name: old[name].replace("x + x", "2 * x") for name in ("a.c", "n.h")})
    assert verdicts("--git", "HEAD") == (0, {"f": "proved", "g": "proved"})


def test_a_change_that_reaches_only_code_which_is_not_compiled_gets_a_line():
    def guarded(code):
        return f"#ifdef FAST\n{code}\n#endif\nint v;\n"

    old = {
        "branch.c": guarded(returning("branch", 1)),
        "definition.c": guarded("#define N 1") + "#ifndef N\n#define N 5\n#endif\n" + returning("definition", "N"),
        "condition.c": "#if LEVEL < 1\n" + returning("condition", 0) + "#endif\n",
        "macro.c": "#define M 1\n#define TWICE (2 * M)\n" + guarded(returning("macro", "TWICE")),
        "type.c": "enum { E = 1 }; struct s { char a[E]; };\n" + guarded(returning("type", "sizeof(struct s)")),
        "helper.c": returning("helper", 1, "static") + guarded(returning("user", "helper(x)")),
        "includer.c": "#define K 1\n" + guarded('#include "fast.h"'),
        "fast.h": returning("fast", "K"),
        "api.c": '#include "macro.h"\n#include "type.h"\n' + returning("api", "USED"),
        "macro.h": "#define VERSION 1",
        "type.h": "enum { USED, OFFERED = 1 };",
        "dead.c": "#define UNUSED 1\n#if 0\n#ifdef FAST\n" + returning("dead", 1) + "#endif\n#endif\nint w;",
    }
    change(old, {name: text.replace("1", "2") for name, text in old.items()})
    gaps = old.keys() - {"includer.c", "api.c", "dead.c"}
    assert verdicts("--git", "HEAD") == (3, dict.fromkeys(gaps, "unknown"))
    assert verdicts("--git", "HEAD", "branch.c", "--cflags=-O2") == (0, {})


def edit(text, **others):
    """In `a.c`, each `@old|new@` is an edit."""
    old, new = (re.sub(r"@([^@|]*)\|([^@]*)@", side, text) for side in (r"\1", r"\2"))
    change({"a.c": old, **others}, {"a.c": new})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#ifdef A\nunsigned f(unsigned x) { return @x / 2|x >> 1@; }\n#endif", (0, {"f": "proved"})),
        ("#if @!defined A && !defined B|!(defined A || defined B)@\nint w;\n#endif", (0, {})),
        ("#ifdef A\n#ifdef B\nint f(void) { return @1|2@; }\n#endif\n#endif", (1, {"f": "refuted"})),
        (
            "int f(void) { static int v;\n#if K > 1\nv++;\n#endif\nreturn @v|0@; }",
            (3, {"f": "proved", "a.c": "unknown"}),
        ),
        ("static int v; int f(void) { return @v|0@; } static void set(void) { v = 1; }", (3, {"f": "unknown"})),
        ("#ifdef K\nint f(int x) { return @x * K|x@; }\n#endif", (3, {"a.c": "unknown"})),
        ("#include <stddef.h>\n#ifndef NULL\nint f(void) { return @1|2@; }\n#endif", (3, {"a.c": "unknown"})),
        (
            "static int h(int x) { return @x / 2|x >> 1@; } static int g(int x) { return h(x); }"
            "int f(unsigned char x) { return g(x); }\n#ifdef A\nint k(int x) { return g(x); }\n#endif",
            (1, {"h": "refuted"}),
        ),
        (
            "#ifdef A\nstatic int h(int x) { return @x / 2|x >> 1@; } int f(unsigned char x) { return h(x); }\n#endif"
            "\n#ifdef B\nint k(int x) { return h(x); }\n#endif",
            (3, {"a.c": "unknown"}),
        ),
    ],
)
def test_a_branch_is_compiled_too_if_it_only_matters_whether_its_macros_are_defined(text, expected):
    edit(text)
    assert verdicts("--git", "HEAD") == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("int f(int x) { int y = @1|2@;\n#ifdef A\nx = y;\n#endif\nreturn x; }", "-DA", (1, {"f": "refuted"})),
        ("int f(int x) { return @x + 1 > x|1@; }", "-O2 -fwrapv", (1, {"f": "refuted"})),
        ("#ifndef N\n#define N 1\n#endif\nint f(void) { return @N|1@; }", "-DN=$(N)", (3, {"Makefile": "unknown"})),
        (
            "#ifdef Z\n#include <absent.h>\n#endif\n#ifndef N\n#define N 1\n#endif\n"
            "#ifdef X\nint f(void) { return @N|1@; }\n#endif",
            "-DZ -DN=2",
            (1, {"f": "refuted"}),
        ),
        (
            "enum { E = 1\n#if N == 2\n+ 1\n#endif\n}; int f(void) { return @E|1@; }",
            "-DN=$(N)",
            (3, {"Makefile": "unknown"}),
        ),
        (f"#if defined __clang__ || !defined A\n{ONE_OR_TWO}", "-DA", (1, {"f": "refuted"})),
        ("#ifndef __clang__\n#error\n#endif\nint v = @1|01@;", "", (0, {})),
        ("#if K < @5|6@\nint v;\n#endif", "-DK=$(K)", (3, {"a.c": "unknown"})),
        ("#define K 2\n#if K < @5|6@\nint v;\n#endif", "-DA # K\ndefine X\nendef", (0, {})),
    ],
)
def test_a_change_is_compared_under_the_options_of_the_build_too(text, options, expected):
    edit(text, Makefile=f"CFLAGS += {options}")
    status, found = verdicts("--git", "HEAD")
    assert status == expected[0] and found.items() >= expected[1].items()


def test_a_header_that_is_gone_may_have_served_other_builds():
    header = "#ifdef A\n#define N 2\n#else\n#define N 1\n#endif"
    change({"a.c": returning("f", "N", '#include "n.h"'), "n.h": header}, {"a.c": returning("f", 1), "n.h": None})
    assert verdicts("--git", "HEAD") == (1, {"f": "refuted"})


def test_a_header_that_only_an_option_leads_to_may_test_the_compiler():
    header = "#ifndef __clang__\n#define N 2\n#endif"
    edit("#ifndef N\n#define N 1\n#endif\nint v = @N|1@;", Makefile="CFLAGS = -include n.h", **{"n.h": header})
    assert verdicts("--git", "HEAD") == (1, {"v": "refuted"})


def test_the_unchanged_file_of_a_helper_may_test_the_compiler():
    helper = returning("h", 1, "#ifndef __clang__\n#include <absent.h>\n#endif")
    change({"a.c": returning("f", 1), "b.c": helper}, {"a.c": returning("f", "h(x)", "int h(int);")})
    assert verdicts("--git", "HEAD") == (3, {"f": "proved", "b.c": "unknown"})


def test_the_file_of_a_helper_need_not_compile():
    helper = returning("h", 1, "#include <absent.h>")
    change({"a.c": returning("f", 1), "b.c": helper}, {"a.c": returning("f", "h(x)", "int h(int);")})
    assert verdicts("--git", "HEAD") == (1, {"f": "refuted"})


def test_an_alias_uses_the_name_in_its_string():
    used = Outline(b'extern int w __attribute__((alias("v"))); char *s = "u";').used()
    assert "v" in used and "u" not in used


def test_the_includer_of_a_proved_header_may_read_it_otherwise_though_it_does_not_compile():
    header = "#ifndef T\n#define T unsigned\n#endif\nstatic inline T half(T x) { return %s; }"
    old = {"a.c": '#include "n.h"', "t.c": '#define T int\n#include "n.h"\n#include "made.h"', "n.h": header % "x / 2"}
    change(old, {"n.h": header % "x >> 1"})
    assert verdicts("--git", "HEAD") == (3, {"half": "proved", "t.c": "unknown"})


def test_a_submodule_that_is_not_checked_out_may_have_moved():
    change({"a.c": ""}, {})
    trees = []
    for digit in "12":
        git("update-index", "--add", "--cacheinfo", f"160000,{digit * 40},lib")
        trees.append(git("write-tree"))
    assert verdicts("--git", *trees) == verdicts("--git", trees[0]) == (3, {"lib": "unknown"})


@pytest.mark.parametrize(
    ("name", "old", "new", "matters"),
    [
        ("Makefile", "CFLAGS = -DN=1", "CFLAGS = -DN=2", True),
        ("Makefile", "N = 1\nCFLAGS = -DN=$(N)", "N = 2\nCFLAGS = -DN=$(N)", True),
        ("Makefile", "CFLAGS = -O2\nall: a.o", "CFLAGS = -O2 -Wall\nall: c.o a.o # new", False),
        ("Makefile", "all: a.o", "all: a.o b.o", True),
        ("Makefile", "a.o: CFLAGS += -DN", "c.o a.o: CFLAGS += -DN", True),
        ("Makefile", "t.h:\n\t./gen 5 > t.h", "t.h:\n\t./gen 6 > t.h", True),
        ("CMakeLists.txt", "add_library(x a.c)", "add_library(x a.c src/c.c)", False),
        ("gen.py", "5", "6", True),
        ("message.proto", "5", "6", True),
        ("other.py", "5", "6", False),
        ("Makefile", "ifdef A\nCFLAGS = -DN\nendif", "ifdef B\nCFLAGS = -DN\nendif", True),
        ("Makefile", "all: a.o b.o", "all: a.o", True),
        ("Makefile", "CFLAGS = -DLIST=1,2", "CFLAGS = -DLIST=1,3", True),
        ("Makefile", "CFLAGS = '-DTEXT=a b'", "CFLAGS = '-DTEXT=a c'", True),
        ("Makefile", "CFLAGS = -isystem a", "CFLAGS = -isystem b", True),
        ("Makefile", "M = 1 \\\n+ 1\nN = $(M)\nX = -DN=$(N)", "M = 1 \\\n+ 2\nN = $(M)\nX = -DN=$(N)", True),
        ("Makefile", "a.o: CFLAGS += -DN\nall: a.o b.o", "b.o: CFLAGS += -DN\nall: a.o b.o", True),
        ("Makefile", "O = a.o\nall:\n\tcc -O2 $(O)", "O = a.o c.o\nall:\n\tcc -O2 $(O)", False),
        ("configure", 'N=1\nCFLAGS="-DN=$N"', 'N=2\nCFLAGS="-DN=$N"', True),
        ("configure.ac", "AC_DEFINE([N],\n[1])", "AC_DEFINE([N],\n[2])", True),
        ("BUILD", 'cc_library(defines = ["N=1"])', 'cc_library(defines = ["N=2"])', True),
        ("CMakeLists.txt", "add_compile_definitions(N=1)", "add_compile_definitions(N=2)", True),
        ("config.h.in", "#define N 1", "#define N 2", True),
        ("start.S", "nop /* a */", "nop /* b */", False),
        ("text.cc", 'auto s = "a b";', 'auto s = "a  b";', True),
        ("raw.cc", 'auto s = R"(a\n b)";', 'auto s = R"(a\n  b)";', True),
        ("joined.cc", 'auto s = "a\\\n b";', 'auto s = "a\\\n  b";', True),
        ("macro.hpp", "#define N\n-1", "#define N -1", True),
        ("README", "-DN=1", "-DN=2", False),
    ],
)
def test_files_that_no_c_includes_may_matter(tmp_path, name, old, new, matters):
    makefile = write(tmp_path, "Makefile", "t.h: gen.py README\n%.c: %.proto")
    versions = [write(tmp_path, f"old/{name}", old), write(tmp_path, f"new/{name}", new)]
    assert bool(why_it_matters(versions, Build(scripts=[makefile], new_stems={"c"}))) == matters
