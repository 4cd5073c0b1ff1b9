"""A change outside a function counts if the function can reach it: to a variable, a callee or a pointed-to function."""

from pathlib import Path

import pytest

from burnish.inputs import Unit
from burnish.verify.frontend import pipeline
from tests.support.cli import burnish
from tests.support.compile import ir_to_module, write
from tests.verify.judging import is_proved


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("@v = internal global i64 {}\ndefine i64 @f() {{ %r = load i64, ptr @v ret i64 %r }}", 1, 2),
        ("@v = global i64 0, align {}\ndefine i64 @f() {{ %r = load i64, ptr @v, align 8 ret i64 %r }}", 8, 1),
    ],
)
def test_a_changed_variable_leaves_no_proof(text, old, new):
    assert not is_proved(*(ir_to_module(text.format(each)).functions["f"] for each in (old, new)))


OLD = """
int note(const char *);
void *memcpy(void *, const void *, unsigned long);
static void say(void) { note("a ;b"); }
void string_in_callee(void) { say(); }
__attribute__((weak)) int weak(void) { return 1; }
int weak_callee(void) { return weak(); }
void copy(void *to, const void *from) { memcpy(to, from, 8); }
void broken_copy(void *to, const void *from) { memcpy(to, from, 8); }
static int hidden;
int never_aliased(int *p) { hidden = 1; *p = 2; return hidden; }
"""
NEW = """
int note(const char *);
typedef long __attribute__((may_alias, aligned(1))) word;
static void say(void) { note("a ;c"); }
void string_in_callee(void) { say(); }
__attribute__((weak)) int weak(void) { return 2; }
int weak_callee(void) { return weak(); }
void copy(void *to, const void *from) { *(word *)to = *(const word *)from; }
void broken_copy(void *to, const void *from) { *(word *)to = *(const word *)from | 1; }
static int hidden;
int never_aliased(int *p) { hidden = 1; *p = 2; return 1; }
"""


def test_c_gets_neither_a_false_proof_nor_a_false_alarm(tmp_path):
    files = write(tmp_path, "old.c", OLD), write(tmp_path, "new.c", NEW)
    records = {record["function"]: record for record in burnish("verify", *files, "--json", "--timeout", "60").records}
    assert records["string_in_callee"]["verdict"] != "proved"
    assert records["broken_copy"]["verdict"] == "refuted"
    assert [records[name]["verdict"] for name in ("weak_callee", "copy", "never_aliased")] == ["unknown"] * 3


def test_a_pass_that_knows_the_callers_is_not_refuted(tmp_path):
    text = "__attribute__((noinline)) static int g(int x, int k) { return x ^ k; }\nint f(int x) { return g(x, 3); }"
    result = burnish("verify", "--pipeline", "O1", write(tmp_path, "f.c", text), "--function", "g", "--json")
    assert [(record["verdict"], record["culprit"]) for record in result.records] == [("unknown", "IPSCCPPass")]


POINTED_TO = """
void sort(int (*)(int));
static int wrong(int x) {{ return x + {wrong}; }}
static int right(int x) {{ return {right}; }}
static int same(int x) {{ return x; }}
static int (*const table[])(int) = {{wrong, same}};
static void pass_on(void) {{ sort(wrong); }}
int chosen(int n) {{ return (n & 1 ? wrong : same)(n); }}
int from_table(int n) {{ return table[n & 1](n); }}
void passed(void) {{ sort(wrong); }}
void passed_by_callee(void) {{ pass_on(); }}
void passes_right(void) {{ sort(right); }}
{storage} int shared;
void sets(void) {{ shared = 1; }}
"""


@pytest.mark.parametrize("storage", ["static", "_Thread_local"])
def test_an_unchanged_function_is_not_proved_if_what_it_points_to_has_changed(tmp_path, storage):
    old = write(tmp_path, "old.c", POINTED_TO.format(wrong=1, right="x * 2", storage=""))
    new = write(tmp_path, "new.c", POINTED_TO.format(wrong=2, right="x + x", storage=storage))
    records = burnish("verify", old, new, "--json", "--timeout", "60").records
    assert {each["function"] for each in records if each["verdict"] == "proved"} == {"right", "same", "passes_right"}


@pytest.mark.parametrize("rest", ["", "define i8 @g(i8 %x) { ret i8 %x }"])
def test_a_change_that_shows_in_another_functions_dump_is_validated(rest):
    texts = (ir_to_module(f"define i8 @f() {{ ret i8 {result} }}\n{rest}") for result in (1, 2))
    dumps = [pipeline.Dump("SomePass", "g" if rest else "", str(text)) for text in texts]
    assert [step.pair.source_name for step in pipeline._steps(Unit(Path("f.c")), dumps)] == ["f"]
