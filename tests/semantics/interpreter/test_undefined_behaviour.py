"""Undefined behaviour stops a run, with its line, its cause and where the bad value came from."""

import pytest

from burnish import api
from burnish.semantics.interpreter.tier0 import stepper
from tests.support.compile import write
from tests.support.running import interpret_in_each_tier as interpret

HEADERS = "#include <limits.h>\n#include <setjmp.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
HELPERS = "int *escape(void) { int x = 1, *p = &x; return p; } jmp_buf j; void mark(void) { setjmp(j); }\n"
FIRST_LINE = 8

# What leads to it, the statement that goes wrong, and words of the report.
CASES = [
    ("int a[4], n = 4;", "a[n] = 1;", "out of bounds: write of 4 bytes at offset 16 of 'a' (16 bytes)"),
    ("int a[4] = {0}, n = -1;", "return a[n];", "read of 4 bytes at offset -4 of 'a'"),
    ("char *p = malloc(3);", 'strcpy(p, "abc");', "write of 4 bytes at offset 0 of a heap block of 3 bytes"),
    ("char s[2] = {1, 2};", "return strlen(s);", "out of bounds: read of 1 byte at offset 2 of 's'"),
    ("int *p = malloc(4); free(p);", "*p = 1;", f"a.c:{FIRST_LINE}:21: note: it was freed here"),
    ("int *p = malloc(4), *q = realloc(p, 8);", "*p = 1;", "use after free"),
    ("int *p = malloc(4); free(p);", "free(p);", "double free"),
    ("int x;", "free(&x);", "bad free: free is given 'x'"),
    ("char *p = malloc(4);", "free(p + 1);", "bad free: free is given offset 1"),
    ("int *p; { int x = 1; p = &x; }", "return *p;", "use after scope: read of 4 bytes in 'x'"),
    ("int *p = escape();", "return *p;", "use after scope"),
    ("int *p = 0;", "return *p;", "null pointer dereference"),
    ("int *p = (int *)64;", "return *p;", "at address 0x40, where there is no object"),
    ('char *s = "abc";', "s[0] = 1;", "write to a string literal (4 bytes), which is read-only"),
    ("long v[2] = {0}; char *p = (char *)v + 1;", "return *(int *)p;", "misaligned read at offset 1 of 'v'"),
    ("char b[8] = {0};", "memcpy(b + 1, b, 4);", "the ranges overlap"),
    ("int z = 0;", "return 1 / z;", "division by zero"),
    ("int a = INT_MIN, b = -1;", "return a / b;", "signed integer overflow: -2147483648 / -1"),
    ("int a = INT_MAX; a++;", 'if (a) puts("");', "note: it comes from signed integer overflow: 2147483647 + 1"),
    ("int a[1] = {65536}; a[0] *= a[0];", 'printf("%d", a[0]);', "signed integer overflow: 65536 * 65536"),
    ("int n = 32, a = 1 << n;", "exit(a);", "a shift of a 32-bit value by 32 bits"),
    ("double d = 1e20; int a = d;", "exit(a);", "does not fit in a 32-bit integer"),
    ("int x, y = x + 1;", 'if (y) puts("");', "it comes from 'x', which is not initialised"),
    (
        "int *p = malloc(8); p[0] = 1;",
        "switch (p[1]) { case 1: abort(); }",
        "a branch depends on an uninitialised value",
    ),
    ("struct { int a : 2, b : 2; } s; s.a = 1;", 'if (s.b) puts("");', "offset 0 of 's'"),
    ("int x, y = x; for (int i = 0; i < 99; i++) {}", "exit(y);", "it comes from 'x', which is not initialised"),
    ("int y; for (int i = 0; i < 99; i++) { int x; if (i < 98) x = 1; y = x; }", "exit(y);", "it comes from 'x'"),
    ("int x, *p = &x; for (int i = 0; i < 99; i++) {}", "exit(x);", "it was read from offset 0 of 'x'"),
    ("int a = INT_MAX; a++; for (int i = 0; i < 99; i++) {}", "exit(a);", "overflow: 2147483647 + 1"),
    ("static int g; int a = INT_MAX; g = a + 1;", "exit(g);", "signed integer overflow: 2147483647 + 1"),
    ("static const int g = 1;", "*(int *)&g = 2;", "write to 'g' (4 bytes), which is read-only"),
    ("static short g;", "return *(int *)&g;", "out of bounds: read of 4 bytes at offset 0 of 'g'"),
    ("struct { int a, b; } *p = calloc(1, 4);", "return p->b;", "read of 4 bytes at offset 4 of a heap block of 4"),
    ("struct { int a, *b; } *p = 0;", "return *p->b;", "null pointer dereference: read of 8 bytes at offset 8"),
    ("int *p;", "*p = 1;", "a write goes through an uninitialised value"),
    ("char s[4]; s[0] = 1;", "puts(s);", "puts reads an uninitialised value"),
    ("long n = 1;", 'printf("%d", n);', "printf is given a 64-bit integer for '%d'"),
    ("", 'printf("%s");', "printf has no argument for '%s'"),
    ("FILE *f = tmpfile(); fclose(f);", "fgetc(f);", "fgetc is given a closed stream"),
    ("int (*f)(int) = (int (*)(int))escape;", "f(1);", "'escape' has the type ptr (), but is called as i32 (i32)"),
    ("void (*f)(void) = 0;", "f();", "a call goes through a null pointer"),
    ("mark();", "longjmp(j, 1);", "a function that has returned"),
    ("", "__builtin_unreachable();", "unreachable"),
]


@pytest.mark.parametrize(("setup", "statement", "words"), CASES, ids=[case[2] for case in CASES])
def test_it_is_found_and_explained(tmp_path, setup, statement, words):
    found = interpret(tmp_path, f"{HEADERS}{HELPERS}int main(void) {{\n{setup}\n{statement}\n}}")
    assert (found.ending, found.status, found.position.line) == ("goes wrong", 70, FIRST_LINE + 1), str(found)
    assert words in str(found)


def test_the_report_has_the_call_stack_and_keeps_earlier_output(tmp_path):
    source = "int puts(const char *);\nint f(int n) { return 1 / n; }\nint g(void) { return f(0); }\n"
    found = interpret(tmp_path, source + 'int main(void) { puts("so far");\n return g(); }')
    assert [(frame.function, frame.position.line) for frame in found.stack] == [("f", 2), ("g", 3), ("main", 5)]
    assert found.stdout == "so far\n"


def test_poison_that_main_returns_is_found(tmp_path):
    found = interpret(tmp_path, "int main(void) {\n int a = 2147483647;\n return a + 1; }")
    assert found.status == 70 and found.notes[0].position.line == 3


def test_a_pointer_that_strays_and_returns_is_a_warning_unless_strict(tmp_path):
    source = "int main(void) {\n int a[2] = {5, 6}, *p = a - 1;\n return p[2]; }"
    found, strict = interpret(tmp_path, source), interpret(tmp_path, source, strict=True)
    assert found.status == 6 and [warning.position.line for warning in found.warnings] == [2]
    assert strict.status == 70 and "to offset -4 of 'a'" in strict.notes[0].message


def test_a_pointer_to_a_packed_member_is_a_warning_unless_strict(tmp_path):
    source = "struct __attribute__((packed)) { char c; long n; } s = {1, 9};\nint main(void) {\n long *p = &s.n;\n"
    found, strict = (interpret(tmp_path, source + " return *p; }", strict=strict) for strict in (False, True))
    assert found.status == 9 and [warning.position.line for warning in found.warnings] == [4]
    assert strict.status == 70 and "misaligned read at offset 1 of 's'" in strict.message


def test_an_overflow_that_nothing_uses_is_a_warning(tmp_path):
    found = interpret(tmp_path, "int main(int n, char **v) {\n n += 2147483647;\n return 0; }")
    assert found.status == 0 and [warning.position.line for warning in found.warnings] == [2]
    assert "signed integer overflow: 1 + 2147483647" in found.warnings[0].message


IR_CASES = [
    ("%v = add <2 x i1> <i1 0, i1 poison>, <i1 1, i1 1>\n %c = extractelement <2 x i1> %v, i8 0", 1),
    ("%v = add <2 x i1> <i1 0, i1 poison>, <i1 1, i1 1>\n %c = extractelement <2 x i1> %v, i8 1", 70),
    ("%c = extractelement <2 x i1> <i1 1, i1 1>, i8 2", 70),
    ("%c = extractelement <1 x i1> <i1 1>, i1 poison", 70),
    ("%p = alloca i32\n %q = getelementptr inbounds i8, ptr %p, i64 5\n %c = icmp eq ptr %q, null", 70),
    ("%p = alloca i32\n %q = getelementptr i8, ptr %p, i64 5\n %c = icmp ne ptr %q, null", 1),
    ("%c = select i1 true, i1 true, i1 poison", 1),
    ("%c = select i1 poison, i1 true, i1 true", 70),
    ("%a = and i8 undef, 0\n %c = icmp eq i8 %a, 0", 1),
    ("%a = and i8 poison, 0\n %c = icmp eq i8 %a, 0", 70),
    ("%a = call i8 @llvm.fshl.i8(i8 1, i8 poison, i8 0)\n %c = icmp eq i8 %a, 1", 70),
    ("%p = alloca <8 x i1>\n store <8 x i1> <i1 1, i1 poison, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0>, ptr %p\n"
     " %v = load <8 x i1>, ptr %p\n %c = extractelement <8 x i1> %v, i8 0", 1),
    ("%p = alloca i1\n call void @llvm.lifetime.start(ptr %p)\n call void @llvm.lifetime.end(ptr %p)\n"
     " store i1 1, ptr %p\n %c = add i1 0, 1", 70),
    ("%p = alloca i1\n store i1 1, ptr %p\n call void @llvm.lifetime.start(ptr %p)\n %c = add i1 0, 1", 70),
    ("%p = alloca i1\n store i1 1, ptr %p\n %q = getelementptr i8, ptr %p, i64 -1\n"
     " %r = getelementptr inbounds i8, ptr %q, i64 1\n %c = load i1, ptr %r", 70),
    ("%p = alloca i8\n store i8 2, ptr %p\n %a = load i8, ptr %p, !range !{i8 0, i8 2}\n %c = icmp ne i8 %a, 0", 70),
]  # fmt: skip


@pytest.mark.parametrize(("body", "status"), IR_CASES)
def test_ir_is_held_to_the_language_reference(tmp_path, body, status):
    source = f"define i32 @main() {{\n {body}\n br i1 %c, label %t, label %f\nt: ret i32 1\nf: ret i32 0\n}}"
    assert interpret(tmp_path, source, name="a.ll").status == status


def test_what_is_not_modelled_is_an_error_only_when_it_is_reached(tmp_path):
    source = "int fork(void); extern int absent;\nint main(int n, char **v) {\n"
    source += " if (n == 2) return absent;\n if (n == 3) fork(); }"
    assert interpret(tmp_path, source).status == 0
    with pytest.raises(api.InputError, match=r"a\.c:3:\d+: error: .* the variable 'absent'"):
        interpret(tmp_path, source, "x")
    with pytest.raises(api.InputError, match=r"a\.c:4:\d+: error: .* the function 'fork'"):
        interpret(tmp_path, source, "x", "y")


def test_a_variable_that_cannot_be_initialised_is_never_used_half_done(tmp_path, monkeypatch):
    source = "extern int absent; struct { int *p, n; } s = {&absent, 5};\nint main(int n, char **v) {\n"
    monkeypatch.setattr(stepper, "STEPS_PER_LINE", 0)
    with pytest.raises(api.InputError, match="the variable 'absent'"):
        api.run(api.Sources([write(tmp_path, "a.c", source + "if (n == 2) return s.n + 1; return s.n; }")]))
