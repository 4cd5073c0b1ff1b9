"""What goes into a report: every analysis, the ranking, and a note on whatever is left out."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from burnish import api
from burnish.report import driver
from burnish.report.diff import side_by_side
from burnish.report.outline import BlockOutline, FunctionIndex, Outline
from burnish.report.ranking import most_worth_acting_on
from tests.support.cli import burnish, burnish_process
from tests.support.compile import run_program, write

ZSCORES = Path(__file__).parents[2] / "examples" / "zscores.c"
TWO_FUNCTIONS = "int hot(int x) { return x * x; }\nint main(int n) { int s = 0; while (n--) s += hot(n); return s; }\n"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report_on(source, **options):
    return api.report(api.Sources([write(Path(), "a.c", source)]), **options)


def note(line, function, priority, finding=api.Finding, **fields):
    return finding(position=api.Position("a.c", line), function=function, message="", priority=priority, **fields)


def atlas(**calls):
    blocks = [BlockOutline("entry", 0, 1, 1.0, {})]
    lines = {name: 100 * index for index, name in enumerate(calls)}
    return FunctionIndex(
        [Outline(name, api.Position("a.c", lines[name]), runs, blocks) for name, runs in calls.items()]
    )


def test_the_command_prints_the_top_and_json_has_every_analysis():
    done = burnish("report", ZSCORES, "-o", "page.html")
    assert (done.status, done.stderr) == (0, "")
    assert done.stdout.startswith(f"{ZSCORES}:11:9: remark: this inner loop gives the same result")
    # The loop analysis says the same of that line, and is merged into the change.
    assert done.stdout.count(":11:") == 1
    assert Path("page.html").read_text().startswith("<!doctype html>")
    kinds = {record["kind"] for record in burnish("report", ZSCORES, "--json").records}
    assert kinds == {"remark", "loops", "growth", "heap", "pointers", "parallel"}


LEAKY = """#include <stdlib.h>
#include <string.h>
int {name}(char *s) {{
  char *copy = strdup(s);
  if (!copy || !*s) return 0;
  free(copy);
  return 1;
}}
"""


def test_what_a_library_exports_is_ranked_and_what_no_run_reaches_is_not():
    leaky = LEAKY.format(name="unused")
    assert [pick.finding.kind for pick in report_on(leaky).top] == ["leak"]
    program = report_on(leaky + "int main(void) { return 0; }")
    assert not program.top and any(each.kind == "leak" for each in program.findings)
    assert {each.name: each.calls for each in program.functions} == {"main": 1, "unused": 0}
    files = [write(Path(), "library.c", leaky), write(Path(), "demo.c", "int main(void) { return 0; }")]
    assert [pick.finding.kind for pick in api.report(api.Sources(files)).top] == ["leak"]


def test_a_library_s_callback_can_run_and_so_can_a_header_s_function_that_one_file_calls():
    write(Path(), "shared.h", LEAKY.format(name="static shared"))
    library = LEAKY.format(name="static callback") + "void *hook(void) { return callback; }"
    program = '#include "shared.h"\nint other(char *); int unused(char *s) { return shared(s); }\n'
    files = [
        write(Path(), "library.c", library + '\n#include "shared.h"\nint other(char *s) { return shared(s); }'),
        write(Path(), "demo.c", program + "int main(int n, char **words) { while (n--) other(words[n]); }"),
    ]
    assert {pick.finding.function for pick in api.report(api.Sources(files)).top} == {"callback", "shared"}


def test_a_doubtful_pattern_is_ranked_only_where_a_profile_shows_it_hot():
    source = "#include <string.h>\nvoid f(char *s, int n) { while (n--) memmove(s, s + 1, n); }"
    report = report_on(source)
    (shift,) = (each for each in report.findings if each.kind == "quadratic")
    profiled = most_worth_acting_on([shift], FunctionIndex(report.functions), is_profiled=True)
    assert not report.top and [pick.finding for pick in profiled] == [shift]


def test_what_one_patch_answers_takes_one_place():
    source = """#include <string.h>
    int more(void); void free(void *);
    static void say(char *out) { strcat(out, "a"); }
    void f(char *s) { while (more()) say(s); }
    void g(char *s) { while (more()) say(s); }
    void h(char *s) { char *p = strdup(s);
      char *q = strdup(s);
      if (more()) return;
      free(p), free(q); }
    char *kept; static int keep(char *p) { if (more()) return 0; kept = p; return 1; }
    int i(char *s) { return keep(strdup(s)); }
    int j(char *s) { return keep(strdup(s)); }"""
    report = report_on(source)
    assert sum(each.kind in ("leak", "quadratic") for each in report.findings) == 6
    assert [pick.finding.kind for pick in report.top] == ["leak", "leak", "quadratic"]


def test_a_rare_leak_is_found_and_not_ranked():
    source = LEAKY.format(name="once") + "int main(int n, char **words) { return once(*words); }"
    report = report_on(source)
    assert [each.function for each in report.findings if each.kind == "leak"] == ["once"] and not report.top


def test_a_hardened_build_shows_bit_flips_unasked():
    report = api.report(api.Sources([write(Path(), "a.c", TWO_FUNCTIONS)], ["-fharden=detect"]))
    assert any(each.kind == "fault-heat" for each in report.findings)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_since_keeps_only_a_new_leak_and_a_cost_that_rose_wherever_the_rest_has_moved():
    total = "long total(int n) {{ long s = 0; for (int i = 0; i < n; i++) {} s ^= i; return s; }}\n"
    write(Path(), "my include/size.h", "enum { SIZE = 1 };")
    write(Path(), "a.c", "#include <size.h>\n" + LEAKY.format(name="old") + total.format(""))
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
        subprocess.run(["git", *words], check=True, capture_output=True)
    nested = total.format("for (int j = 0; j < n; j++)")
    write(Path(), "a.c", "#include <size.h>\n" + LEAKY.format(name="new") + LEAKY.format(name="old") + nested)
    report = api.report(api.Sources(["a.c"], ["-I", "my include"]), since="HEAD")
    top = {(pick.finding.kind, pick.finding.function) for pick in report.top}
    assert {("leak", "new"), ("cost-rise", "total")} <= top and not report.omissions
    assert "old" not in {each.function for each in report.findings}
    done = burnish("report", "a.c", "--since", "nowhere")
    assert done.status == 2 and "git knows no revision 'nowhere'" in done.stderr


def test_hot_code_outranks_cold_code():
    cold, hot = note(1, "cold", 0.6), note(101, "hot", 0.4)
    assert [pick.finding for pick in most_worth_acting_on([cold, hot], atlas(cold=0, hot=1e6))] == [hot, cold]


def test_ten_are_chosen_and_no_topic_crowds_out_the_others():
    many = [note(line, "f", 0.9) for line in range(1, 40)]
    other = note(101, "g", 0.6, api.Remark, pass_name="p", applied=False)
    chosen = [pick.finding for pick in most_worth_acting_on([*many, other, note(102, "g", 0)], atlas(f=1, g=1))]
    assert len(chosen) == 10 and other in chosen[:4] and all(each.priority for each in chosen)


def test_a_remark_on_inlined_code_belongs_to_the_function_of_its_line():
    assert atlas(f=1, g=1).home(note(105, "f", 1, api.Remark, pass_name="p", applied=True)).name == "g"


def test_fault_heat_follows_the_work_and_counts_masked_bits():
    source = "int f(int *a, int n) {\nint s = n * 3;\nwhile (n--)\ns += a[n] * a[n];\nint t = s + 1;\nreturn t & 255; }"
    heat = {each.position.line: each for each in report_on(source, faults=True).findings if each.kind == "fault-heat"}
    assert sum(each.share for each in heat.values()) == pytest.approx(1, abs=0.01)
    assert heat[4].share > 10 * heat[2].share and heat[5].masked == 0.75


def test_only_fault_heat_that_matters_to_the_program_is_ranked():
    source = """int rare(int n) { int s = 1; for (int i = 0; i < 2; i++) s *= n + s; return s; }
        int usual(int n) { int s = 1; for (int i = 0; i < 9999; i++) s *= n + s; return s; }
        int main(int n) { return rare(n) + usual(n); }"""
    heat = {each.function: each for each in report_on(source, faults=True).findings if each.kind == "fault-heat"}
    assert heat["rare"].share == heat["usual"].share == 1
    assert [name for name, each in heat.items() if each.priority] == ["usual"]
    assert "about 100% of the program's" in heat["usual"].message


def test_a_loop_that_is_held_by_its_own_array_is_not_ranked():
    loop = "for (int i = 0; i < n; i++) {{ int t = 0; for (int j = 0; j < n; j++) t += s->in[j]; s->{}[i] = t; }}"
    source = "struct s { int *in, *out; };\n" + "".join(
        f"void to_{field}(struct s *s, int n) {{ {loop.format(field)} }}\n" for field in ("in", "out")
    )
    source += f"void moving(struct s *s, int n) {{ {loop.format('out')[:-1]} s->in += n; }} }}"
    held = {each.function: each.priority for each in report_on(source).findings if getattr(each, "held_by", None)}
    assert max(held["to_in"], held["moving"]) < 0.1 < held["to_out"]


def test_a_repeated_call_is_ranked_only_if_it_is_dear():
    source = """static int least(int a, int b) { return a < b ? a : b; }
        static int digits(int a) { int n = 0; while (a /= 10) n++; return n; }
        int cheap(int a, int n) { int s = 0; while (n--) s ^= n + least(a, 9); return s; }
        int dear(int a, int n) { int s = 0; while (n--) s ^= n + digits(a); return s; }"""
    calls = {
        each.function: each.priority
        for each in report_on(source).findings
        if getattr(each, "degree", 0) and each.kind == "loops"
    }
    assert calls["cheap"] < 0.1 < calls["dear"]


def test_failures_cost_one_function_or_one_analysis_and_are_named(monkeypatch):
    def picky(function):
        if function.name == "hot":
            raise KeyError("oops")
        yield note(2, function.name, 0.9)

    def endless(function, calls):
        while function.name == "hot":
            signal.raise_signal(signal.SIGPROF)
        return []

    monkeypatch.setattr(driver, "analyse_loops", picky)
    monkeypatch.setattr(driver, "fault_heat", endless)
    monkeypatch.setattr(driver, "analyse_heap", lambda *_: 1 / 0)
    monkeypatch.setattr(driver, "_likely", lambda *_: os._exit(9))
    report = report_on(TWO_FUNCTIONS, faults=True)
    omissions = {each.analysis: each.message for each in report.omissions}
    assert omissions.keys() == {"loops", "fault heat", "growth and heap", "likely"}
    assert omissions["loops"] == "loops: hot is left out, because it failed with KeyError('oops')"
    assert "the 1 coldest of 2 functions are left out, because its 60 s ran out" in omissions["fault heat"]
    assert report.top[0].finding.function == "main" and any(each.kind == "growth" for each in report.findings)
    assert "hot is left out" in api.to_html(report)


def test_an_analysis_that_never_ends_is_stopped_by_its_budget(monkeypatch):
    monkeypatch.setattr(driver, "analyse_growth", lambda _: (None for _ in iter(int, 1) if False))
    report = report_on(TWO_FUNCTIONS, resources=api.Resources(timeout=0.2))
    assert any(
        each.message.startswith("growth and heap: growth is left out, because its 0.2") for each in report.omissions
    )


def test_a_database_may_have_two_programs_foreign_flags_and_a_missing_file():
    Path("build").mkdir()
    write(Path(), "one.c", ZSCORES.read_text())
    write(Path(), "two.c", TWO_FUNCTIONS)
    entries = [
        {"directory": str(Path("build").absolute()), "file": name, "arguments": ["gcc", "-fipa-pta", "-c", name]}
        for name in ("../one.c", "../two.c", "../generated.c")
    ]
    report = api.report(api.Sources(database=write(Path(), "compile_commands.json", json.dumps(entries))))
    assert sorted(each.analysis for each in report.omissions) == ["pointers", "reading"]
    assert report.top[0].finding.applied and report.top[0].related
    assert any(each.kind == "pointers" for each in report.findings)


def test_a_profile_says_what_is_hot():
    source = """#include <ctype.h>
        __attribute__((noinline)) int rare(int n) { int s = 0; while (n--) s += isdigit(n); return s; }
        __attribute__((noinline)) int usual(int x) { return x + 1; }
        int main(int n) { for (int i = 0; i < 500; i++) n = n > 9999 ? rare(n) : usual(n); return 0; }"""
    write(Path(), "a.c", source)
    assert burnish_process("cc", "-O2", "-fburnish-profile-generate=counts", "a.c", "-o", "a").status == 0
    run_program(Path("a").absolute())
    report = api.report(api.Sources(["a.c"]), profile=Path("counts"))
    assert {each.name: each.calls for each in report.functions} == {"main": 1, "usual": 500, "rare": 0}
    assert not report.omissions and not [each for each in report.findings if each.kind == "profile"]


def test_ir_without_positions_still_gives_a_page():
    report = api.report(api.Sources([write(Path(), "a.ll", "define i8 @f(i8 %x) {\n%y = add i8 %x, 1\nret i8 %y\n}")]))
    assert not report.omissions and report.findings and "1 function" in api.to_html(report)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "a.c"], "the name of a source file"),
        (["-o", "x", "--sarif", "x"], "the same place"),
        (["-o", "nowhere/x.html"], "its folder does not exist"),
        (["-o", "x.html", "--profile", "missing"], "cannot read"),
        (["-o", "x.html", "--cflags=-Dhot=1"], "a.c:1:5: error"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(words, cause):
    write(Path(), "a.c", TWO_FUNCTIONS)
    done = burnish("report", "a.c", *words)
    assert done.status == 2 and cause in done.stderr
    assert [each.name for each in Path().iterdir()] == ["a.c"] and Path("a.c").read_text() == TWO_FUNCTIONS


def test_a_diff_ignores_renumbering_and_metadata_and_counts_what_it_hides():
    def code(first):
        return [f"  %{first + n} = load i{n + 1}, ptr %p, !dbg !{first}" for n in range(10)]

    rows = side_by_side("\n".join(code(0)), "\n".join(["  %0 = freeze i1 poison", *code(1)]))
    assert [row.kind for row in rows] == ["changed", "same", "same", "same", "same", "gap"]
    assert rows[0] == ("changed", "", "  %0 = freeze i1 poison") and rows[-1].before == "6 unchanged lines"
