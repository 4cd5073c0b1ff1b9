"""Wrong changes, each given straight to both provers: which of them a pair reaches depends only on its size."""

from pathlib import Path

import pytest

from burnish.inputs import Unit
from burnish.verify.frontend import pipeline
from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions, Verdict
from tests.support.cli import burnish
from tests.support.compile import ir_to_module, write
from tests.verify.judging import is_proved, pair
from tests.verify.test_refinement_follows_the_language_reference import CALLEES, CASES, ONE_WAY

DECLARATIONS = f"""{CALLEES}
declare ptr @find(ptr)
declare i8 @event(i8)
declare i8 @same(i8 returned)
declare i8 @pure(i8) memory(none) nounwind willreturn
declare {{ptr}} @wrap(ptr) memory(none) nounwind willreturn
@one = private unnamed_addr constant [2 x i8] c"x\\00"
@twin = private unnamed_addr constant [2 x i8] c"x\\00"
@bytes = global [8 x i8] zeroinitializer
define void @both(ptr noalias %p, ptr %q) {{ store i8 1, ptr %p store i8 2, ptr %q ret void }}
define void @liar(ptr %p) memory(read) {{ store i8 0, ptr %p ret void }}
define i8 @clear(ptr %p) {{ store i8 0, ptr %p ret i8 1 }}
"""
OF_X = "i8 (i8 %x)"
ZERO = "%r = and i8 %x, 0; ret i8 %r"
NOT_POISON = "%c = icmp ule i8 0, %x; br i1 %c, label %a, label %a; a:; "
UNWRITTEN = "%p = alloca i8; %x = load i8, ptr %p; "
FOUND = "%a = alloca i8; %p = call ptr @find(ptr %a); store i8 0, ptr %a; store i8 1, ptr %p; "
SCOPE = "%a = alloca i8; call void @llvm.lifetime.start(ptr %a); %p = call ptr @find(ptr %a); {}; {}; ret void"
STORE, END = "store i8 1, ptr %p", "call void @llvm.lifetime.end(ptr %a)"
ALIGNED = "%p = alloca i64, align {}; store i64 0, ptr %p, align 8; call void @g(ptr %p); ret void"
RETYPED = "store i32 1, ptr %p, !tbaa !3; store i32 {}, ptr %p, !tbaa !4; ret void"
WRAPPED = "%w = call {ptr} @wrap(ptr %p); %q = extractvalue {ptr} %w, 0; store i8 0, ptr %q; ret void"
CLEARED = "store i8 0, ptr %p; ret i8 1"
LOAD = "%r = load i64, ptr %p; ret i64 %r"
EACH_BYTE = (
    "e:; br label %l; l:; %i = phi i64 [0, %e], [%j, %n]; %p = getelementptr inbounds i8, ptr @bytes, i64 %i;"
    "%x = load i8, ptr %p; %z = icmp eq i8 %x, 0; br i1 %z, label %{}, label %s; s:; store i8 0, ptr %p; br label %n;"
    "n:; %j = add i64 %i, 1; %c = icmp ult i64 %j, 8; br i1 %c, label %l, label %d; d:; ret void"
)
ALL_BYTES = "call void @llvm.memset.p0.i64(ptr @bytes, i8 0, i64 8, i1 false); ret void"

#: A header, a source, a target that does not refine it, and perhaps the target's own header.
WRONG = {
    "undef is read in two lanes": (
        OF_X,
        ZERO,
        "%a = insertelement <2 x i8> poison, i8 %x, i32 0; %b = insertelement <2 x i8> %a, i8 %x, i32 1;"
        "%r = call i8 @llvm.vector.reduce.xor(<2 x i8> %b); ret i8 %r",
    ),
    "undef is read again from memory": (
        OF_X,
        ZERO,
        "%p = alloca i8; store i8 %x, ptr %p; %y = load i8, ptr %p; %r = sub i8 %x, %y; ret i8 %r",
    ),
    "one load joins two readings": (
        "i16 (i8 %x)",
        "%w = zext i8 %x to i16; %r = mul i16 %w, 257; ret i16 %r",
        "%p = alloca i16; store i8 %x, ptr %p; %q = getelementptr i8, ptr %p, i64 1; store i8 %x, ptr %q;"
        "%r = load i16, ptr %p; ret i16 %r",
    ),
    "a call returns its undef argument": (
        OF_X,
        "%y = call i8 @same(i8 %x); " + ZERO,
        "%y = call i8 @same(i8 %x); %r = sub i8 %y, %x; ret i8 %r",
    ),
    "two calls read undef": (
        OF_X,
        "%y = call i8 @pure(i8 %x); %r = mul i8 %y, 2; ret i8 %r",
        "%y = call i8 @pure(i8 %x); %z = call i8 @pure(i8 %x); %r = add i8 %y, %z; ret i8 %r",
    ),
    "undef is frozen and also read": (OF_X, ZERO, "%y = freeze i8 %x; %r = sub i8 %x, %y; ret i8 %r"),
    "undef is frozen twice": (OF_X, ZERO, "%y = freeze i8 %x; %z = freeze i8 %x; %r = sub i8 %z, %y; ret i8 %r"),
    "a branch on frozen undef says nothing of it": (
        "i1 (i1 %c)",
        "%r = or i1 %c, true; ret i1 %r",
        "%f = freeze i1 %c; br i1 %f, label %a, label %b; a:; ret i1 %c; b:; ret i1 true",
    ),
    "equal poison is frozen twice": (
        "i8 (i8 noundef %x, i8 noundef %y)",
        "ret i8 0",
        "%a = add nuw i8 %x, 1; %o = or i8 %a, %y; %b = and i8 %o, %a; %f = freeze i8 %a; %g = freeze i8 %b;"
        "%r = sub i8 %f, %g; ret i8 %r",
    ),
    "what is not poison may be undef": (OF_X, NOT_POISON + "%r = freeze i8 %x; ret i8 %r", "ret i8 %x"),
    "a parameter becomes noundef": ("void (i8 %x)", NOT_POISON + "ret void", "ret void", "void (i8 noundef %x)"),
    "a load becomes noundef": (
        "i8 (i8 %x, ptr %p)",
        NOT_POISON + "store i8 %x, ptr %p; ret i8 %x",
        "store i8 %x, ptr %p; %y = load i8, ptr %p, !noundef !{}; ret i8 %y",
    ),
    "an unwritten local is read twice": (
        "i8 ()",
        UNWRITTEN + "%r = mul i8 %x, 2; ret i8 %r",
        UNWRITTEN + "%r = add i8 %x, %x; ret i8 %r",
    ),
    "a local loses its alignment": ("void ()", ALIGNED.format(8), ALIGNED.format(1)),
    "a copied argument shrinks": ("i64 (ptr byval(i64) align 8 %p)", LOAD, LOAD, "i64 (ptr byval(i8) align 8 %p)"),
    "a call may return a pointer to a local": ("i8 ()", FOUND + "%r = load i8, ptr %a; ret i8 %r", FOUND + "ret i8 0"),
    "such a pointer outlives the local": ("void ()", SCOPE.format(STORE, END), SCOPE.format(END, STORE)),
    "the source cannot foresee a result": (
        "i8 ()",
        "%f = freeze i8 poison; %r = call i8 @event(i8 %f); %d = sub i8 %r, %f; udiv i8 1, %d; ret i8 0",
        "%r = call i8 @event(i8 0); ret i8 1",
    ),
    "a pointer is written through a result": ("void (ptr %p)", WRAPPED, WRAPPED, "void (ptr readonly %p)"),
    "an inlined call has an attribute": ("i8 (ptr %p)", CLEARED, "%r = call i8 @clear(ptr readonly %p); ret i8 %r"),
    "a helper's noalias is broken": (
        "void (ptr %p, ptr %q)",
        "store i8 1, ptr %p; store i8 2, ptr %q; ret void",
        "call void @both(ptr %p, ptr %q); ret void",
    ),
    "a helper breaks its own promise": ("i8 (ptr %p)", CLEARED, "call void @liar(ptr %p); ret i8 1"),
    "an inlined call has metadata": (
        "i8 (ptr %p)",
        CLEARED,
        "%r = call i8 @clear(ptr %p), !range !{i8 2, i8 3}; ret i8 %r",
    ),
    "memory changes its type": ("void (ptr %p)", RETYPED.format(2), RETYPED.format(3)),
    "a byte is written back through noalias": (
        "void (ptr noalias %p, ptr %q)",
        "%x = load i8, ptr %p; %n = getelementptr i8, ptr %p, i64 1; store i8 0, ptr %n; load i8, ptr %q; ret void",
        "%x = load i8, ptr %p; %n = getelementptr i8, ptr %p, i64 1; store i8 0, ptr %n; load i8, ptr %q;"
        "store i8 %x, ptr %p; ret void",
    ),
    "or to a global": ("void ()", "ret void", "%x = load i8, ptr @bytes; store i8 %x, ptr @bytes; ret void"),
    "a loop skips bytes that memset writes": ("void ()", EACH_BYTE.format("n"), ALL_BYTES),
    "only the target reads through noalias": (
        "void (ptr noalias dereferenceable(1) %p, ptr %q)",
        "store i8 1, ptr %q; ret void",
        "load i8, ptr %p; store i8 1, ptr %q; ret void",
    ),
    "equal constants are compared": ("i1 ()", "ret i1 true", "%r = icmp eq ptr @one, @twin; ret i1 %r"),
    "or exchanged": ("ptr ()", "ret ptr @one", "ret ptr @twin"),
    "a call becomes approximate": (
        "float (float %x)",
        "%r = call float @llvm.sin(float %x); ret float %r",
        "%r = call afn float @llvm.sin(float %x); ret float %r",
    ),
}
REFUTABLE = {f"{name}, backwards": (header, target, source) for name, (header, source, target) in ONE_WAY.items()}
REFUTABLE |= {name: parts for name, (verdict, *parts) in CASES.items() if verdict is not Verdict.PROVED}


def sides(header, source, target, target_header=None):
    functions = ir_to_module(pair(header, source, target, DECLARATIONS, target_header)).functions
    return functions["src"], functions["tgt"]


@pytest.mark.parametrize("name", WRONG | REFUTABLE)
def test_there_is_no_simulation(name):
    assert not is_proved(*sides(*(WRONG | REFUTABLE)[name]))


@pytest.mark.parametrize("name", WRONG)
def test_the_encoding_gives_no_proof(name):
    assert judge(*sides(*WRONG[name]), Assumptions()).verdict is not Verdict.PROVED


@pytest.mark.parametrize(
    "parts",
    [
        (OF_X, "%r = mul i8 %x, 2; ret i8 %r", "%f = freeze i8 %x; %r = add i8 %f, %f; ret i8 %r"),
        ("void ()", SCOPE.format(STORE, END), SCOPE.format(STORE, END)),
        ("void ()", SCOPE.format(END, STORE), SCOPE.format(END, STORE)),
        ("void ()", ALIGNED.format(8), ALIGNED.format(16)),
        ("void ()", EACH_BYTE.format("s"), ALL_BYTES),
        ("i8 ()", "%r = load i8, ptr @one; ret i8 %r", "%r = load i8, ptr @twin; ret i8 %r"),
    ],
)
def test_the_right_twin_has_a_simulation(parts):
    assert is_proved(*sides(*parts))


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("@v = internal global i64 {}\ndefine i64 @f() {{ %r = load i64, ptr @v ret i64 %r }}", 1, 2),
        ("@v = global i64 0, align {}\ndefine i64 @f() {{ %r = load i64, ptr @v, align 8 ret i64 %r }}", 8, 1),
    ],
)
def test_a_changed_variable_leaves_no_simulation(text, old, new):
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
    assert "provenance" in records["copy"]["reason"]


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
    dumps = [pipeline._Dump("SomePass", "g" if rest else "", str(text)) for text in texts]
    assert [step.pair.source_name for step in pipeline._steps(Unit(Path("f.c")), dumps)] == ["f"]
