"""What the rest of a C file says about a function, and what the user is told of the rest."""

import pytest

from tests.support.cli import burnish
from tests.support.compile import write
from tests.verify.judging import verdict_on_edit

SHARED = """
void use(const void *);
void __assert_fail(const char *, const char *, unsigned, const char *) __attribute__((noreturn));
#define assert(x) ((x) ? (void)0 : __assert_fail(#x, __FILE__, __LINE__, __func__))
struct padded { int a; char b; };
"""
OLD = """
static int scale = 3, count, hits, mode;
static const int steps[] = {1, 2};
int never_written(int x) { return x * scale; }
int renamed(void) { return ++count; }
int loses_counter(int x) { hits++; return x; }
void set(int m) { mode = m; }
int written(void) { return mode; }
int same_entry(void) { return steps[0]; }
int other_entry(int i) { return steps[i & 1]; }
int asserts(int x) { assert(x > 0); return x * 2; }
int asserts_less(int x) { assert(x > 0); return x; }
struct padded padding(void) { struct padded s = {1, 2}; return s; }
struct padded member(void) { struct padded s = {1, 2}; return s; }
void clears(struct padded *s) { s->a = 0; s->b = 0; }
const char *text(void) { return "abc"; }
int retypes(void *m, int k) { ((int *)m)[k] = 1; *(float *)m = 2; return k == 0; }
int types_apart(int *i, float *f) { *i = 1; *f = 2; return *i; }
void locals(void) { int a = 1, b = 2; use(&a); use(&b); }
"""
NEW = """

static int total, mode;
static const int steps[] = {1, 3};
int never_written(int x) { return x * 3; }
int renamed(void) { return ++total; }
int loses_counter(int x) { return x; }
void set(int m) { mode = m; }
int written(void) { return 0; }
int same_entry(void) { return steps[0]; }
int other_entry(int i) { return steps[i & 1]; }
int asserts(int x) { assert(x > 0); return x + x; }
int asserts_less(int x) { assert(x >= 0); return x; }
struct padded padding(void) { struct padded s; s.a = 1; s.b = 2; return s; }
struct padded member(void) { struct padded s; s.a = 1; return s; }
void clears(struct padded *s) { *s = (struct padded){0, 0}; }
const char *text(void) { static const char s[] = "abc"; return s; }
int retypes(void *m, int k) { ((int *)m)[k] = 1; *(float *)m = 2; return 0; }
int types_apart(int *i, float *f) { *i = 1; *f = 2; return 1; }
void locals(void) { int y = 2, x = 1; use(&x); use(&y); }
"""
EXPECTED = {
    "proved": {"never_written", "renamed", "set", "same_entry", "asserts", "types_apart", "locals"},
    "refuted": {"other_entry", "asserts_less", "retypes"},
    "unknown": {"loses_counter", "written", "member", "padding", "clears", "text"},
}


def verify(folder, old, new, *options):
    return burnish("verify", write(folder, "old.c", old), write(folder, "new.c", new), "--json", *options)


def verdicts(result):
    return {record["function"]: record["verdict"] for record in result.records}


def test_statics_asserts_and_padding_raise_no_false_alarm(tmp_path):
    result = verify(tmp_path, SHARED + OLD, SHARED + NEW, "--timeout", "60")
    assert verdicts(result) == {name: verdict for verdict, names in EXPECTED.items() for name in names}


def test_what_one_file_alone_defines_gets_a_verdict_if_other_files_can_see_it(tmp_path):
    old = "int limit = 1; static int inlined(int x) { return x + 1; } int f(int x) { return inlined(x * x); }"
    new = "int limit = 2; int extracted(int x) { return x * x; } int f(int x) { return extracted(x) + 1; }"
    result = verify(tmp_path, old, new)
    assert (result.status, verdicts(result)) == (1, {"f": "proved", "extracted": "proved", "limit": "refuted"})


def test_a_new_constructor_is_unknown(tmp_path):
    old = "void g(void); void f(void) {}"
    result = verify(tmp_path, old, old + "__attribute__((constructor)) static void start(void) { g(); }")
    assert (result.status, verdicts(result)) == (3, {"f": "proved", "start": "unknown"})


def test_so_is_a_named_function_that_neither_file_has(tmp_path):
    result = verify(tmp_path, "void f(void) {}", "void f(void) {}", "--function", "f", "--function", "g")
    assert (result.status, verdicts(result)) == (3, {"f": "proved", "g": "unknown"})


def test_a_rewrite_is_read_under_the_name_of_its_original(tmp_path):
    text = "void note(const char *); int f(int x) {{ note({}); return {}; }}"
    old = write(tmp_path, "old.c", text.format("__FILE__", "x * 2"))
    same = write(tmp_path, "new version.c", text.format("__FILE__", "x + x"))
    other = write(tmp_path, "odd.c", text.format('"odd.c"', "x + x"))
    assert [burnish("verify", old, each).status for each in (same, other)] == [0, 1]


@pytest.mark.parametrize(
    ("start", "value", "verdict"),
    [
        ("", "sizeof __FILE__ > 1", "unknown"),
        ("enum { N = sizeof __BASE_FILE__ };", "N > 1", "unknown"),
        ("static const char name[] = __FILE__; typedef char copy[sizeof name];", "sizeof(copy) > 1", "unknown"),
        ('static const char name[] = "(" __FILE__ ")"; void note(const char *);', "note(name), 2 > 1", "proved"),
    ],
)
def test_the_name_of_a_file_may_only_be_logged(tmp_path, start, value, verdict):
    assert verdict_on_edit(tmp_path, f"{start} int f(void) {{ return {value}@| && 1@; }}", "f") == verdict


@pytest.mark.parametrize(
    ("flags", "start", "value"),
    [
        ("-mms-bitfields", "struct __attribute__((packed)) s { char c; int b : 4; };", "sizeof(struct s)"),
        ("-fpack-struct=2", "struct s { char c; long : 0; char d; };", "sizeof(struct s)"),
        ("-Wp,-fshort-enums", "enum e { A };", "sizeof(enum e)"),
        ("", "enum __attribute__((aligned(8))) e { A };", "_Alignof(enum e)"),
        ("", "struct s { int v __attribute__((vector_size(32))); };", "_Alignof(struct s)"),
        ("", "enum { A = __builtin_classify_type((_Bool)0) };", "A"),
        ("", "#define HERE(x) __LINE__\n", "HERE(\n0)"),
        ("", "#define HERE(x) __LINE__\nenum { A = HERE(\n0) };", "A"),
        ("", "struct __attribute__((packed)) s; struct s { char c; int i; };", "sizeof(struct s)"),
        ("", "struct s { char c;\n#pragma pack(1)\nint i; };", "sizeof(struct s)"),
        ("", "typedef int t __attribute__((aligned(8))); struct s { char c; t b : 3; };", "sizeof(struct s)"),
        ("", "struct s { char c; int *__attribute__((aligned(16))) *p; };", "sizeof(struct s)"),
        ("", "enum { B = '}' }; struct s { char c;\n#pragma pack(1)\nint i; };", "sizeof(struct s)"),
        ("", "enum __attribute__((packed)) e { A } __attribute__((aligned(8)));", "_Alignof(enum e)"),
        ("", "", "sizeof __PRETTY_FUNCTION__"),
        ("", "", "__atomic_always_lock_free(4, 0)"),
    ],
)
def test_a_constant_that_gcc_may_give_another_value_is_not_taken_for_clangs(tmp_path, flags, start, value):
    old, new = (f"{start} int f(void) {{ return {each}; }}" for each in (f"{value} > 0", 1))
    assert verdicts(verify(tmp_path, old, new, f"--cflags={flags}")) == {"f": "unknown"}


def test_ordinary_declarations_do_not_freeze_the_file(tmp_path):
    start = """
        typedef enum { A } __attribute__((packed)) pin_mode_t;
        enum __attribute__((packed)) mode { B };
        void *__attribute__((malloc)) alloc_aligned(unsigned long);
        char brace = '{', pool[4 * _Alignof(long double)];
        #pragma pack(1)
        struct vector { int n; };
        enum { C = _Alignof(struct vector), D = sizeof(_Atomic(long)) };
    """
    assert verdict_on_edit(tmp_path, start + "int f(int x) { return x @* 2|+ x@; }", "f") == "proved"


def test_an_enumerator_may_be_a_bool(tmp_path):
    assert verdict_on_edit(tmp_path, "enum { A = (_Bool)2 }; int f(int x) { return x @/ A|@; }", "f") == "proved"


def test_a_rewrite_does_not_include_its_original_for_itself(tmp_path):
    text = "#ifndef AGAIN\n#define AGAIN\n#include __FILE__\n#else\nint n = {};\n#endif\n"
    result = verify(tmp_path, text.format(1), text.format(2))
    assert result.status == 2 and "__FILE__" in result.stderr


def test_a_static_in_a_section_may_be_written_from_outside(tmp_path):
    text = '#pragma clang section data="tunables"\nstatic int x = 1; int f(void) { return x @|* 0 + 1@; }'
    assert verdict_on_edit(tmp_path, text, "f") == "unknown"


def test_a_use_after_scope_is_seen_in_a_function_that_only_a_table_leads_to(tmp_path):
    text = """
        void use(int *), install(int (*)(int));
        static int leaf(int x) { int *p; @|{@ int a = x; use(&a); p = &a; @|}@ return *p; }
        static int (*const table[])(int) = {leaf};
        void f(void) { install(table[0]); }
    """
    assert verdict_on_edit(tmp_path, text, "f") == "unknown"
