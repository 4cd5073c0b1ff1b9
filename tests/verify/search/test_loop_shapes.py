"""Each way of pairing loops proves a right change, and none of its subtly broken twins."""

from functools import cache

import pytest

from burnish.inputs import SSA
from tests.support.compile import c_to_module, ir_to_module
from tests.verify.judging import NARROW, is_proved, pair
from tests.verify.search.test_loops import TAGS

PRELUDE = """
typedef __SIZE_TYPE__ size_t;
void *memset(void *, int, size_t), *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
size_t strlen(const char *);
void use(int), lend(int *);
"""

SUM = "unsigned s = 0; size_t i = 0; "
#: A heading, the old body, a right new one, and wrong ones.
REWRITES = {
    "fill_downward": (
        "void (char *p, size_t n)",
        "while (n > 0) p[--n] = 1;",
        "memset(p, 1, n);",
        ["if (n) memset(p + 1, 1, n - 1);"],
    ),
    "copy_apart": (
        "void (char *restrict d, char *restrict s, size_t n)",
        "for (size_t i = 0; i < n; i++) d[i] = s[i];",
        "memcpy(d, s, n);",
        ["memcpy(d, s, n + 1);"],
    ),
    "copy_that_may_overlap": (
        "void (char *d, char *s, size_t n)",
        "for (size_t i = 0; i < n; i++) d[i] = s[i];",
        "for (size_t i = 0; i != n; i++) *d++ = *s++;",
        ["memcpy(d, s, n);", "memmove(d, s, n);"],
    ),
    "fill_that_skips": (
        "void (char *p, size_t n)",
        "for (size_t i = 0; i < n; i++) if (p[i]) p[i] = 0;",
        "for (size_t i = 0; i < n; i++) { if (!p[i]) continue; p[i] = 0; }",
        ["memset(p, 0, n);"],
    ),
    "unrolled_by_two": (
        "unsigned (unsigned *a, size_t n)",
        SUM + "for (; i < n; i++) s ^= a[i]; return s;",
        SUM + "for (; i + 1 < n; i += 2) s ^= a[i], s ^= a[i + 1]; if (i < n) s ^= a[i]; return s;",
        [SUM + "for (; i + 1 < n; i += 2) s ^= a[i], s ^= a[i + 1]; return s;"],
    ),
    "first_iteration_dropped": (
        "int (int *a, int n)",
        "int m = a[0]; for (int i = 0; i < n; i++) if (a[i] > m) m = a[i]; return m;",
        "int m = a[0]; for (int i = 1; i < n; i++) if (a[i] > m) m = a[i]; return m;",
        ["int m = a[0]; for (int i = 2; i < n; i++) if (a[i] > m) m = a[i]; return m;"],
    ),
    "store_promoted": (
        "void (int *restrict out, int *a, int n)",
        "for (int i = 0; i < n; i++) *out ^= a[i];",
        "if (n > 0) { int s = *out; for (int i = 0; i < n; i++) s ^= a[i]; *out = s; }",
        ["int s = *out; for (int i = 0; i < n; i++) s ^= a[i]; *out = s;"],
    ),
    "store_that_may_alias": (
        "void (int *out, int *a, int n)",
        "for (int i = 0; i < n; i++) *out ^= a[i];",
        "for (int i = 0; i < n; i++) *out = a[i] ^ *out;",
        ["if (n > 0) { int s = *out; for (int i = 0; i < n; i++) s ^= a[i]; *out = s; }"],
    ),
    "restrict_past_a_call": (
        "int (int *restrict p)",
        "*p = 1; use(0); return *p;",
        "*p = 1; use(0); return 1;",
        ["use(0); *p = 1; return 1;"],
    ),
    "restrict_lent_to_a_call": (
        "int (int *restrict p)",
        "lend(p); *p = 1; use(0); return *p;",
        "lend(p); *p = 1; use(0); return p[0] + 0;",
        ["lend(p); *p = 1; use(0); return 1;"],
    ),
    "index_that_wraps": (
        "void (char *p, unsigned char n)",
        "for (unsigned char i = 200; i != n; i++) use(p[i]);",
        "for (size_t i = 200; (i & 255) != n; i++) use(p[i & 255]);",
        ["for (size_t i = 200; (i & 255) != n; i++) use(p[i]);"],
    ),
    "signed_index_that_falls": (
        "void (char *p, int n)",
        "for (int i = n; i != 0; i--) use(p[i]);",
        "for (long i = n; i != 0; i--) use(p[i]);",
        ["for (long i = (unsigned)n; i != 0; i--) use(p[i]);"],
    ),
    "last_of_a_constant_count": (
        "void (void)",
        "for (int i = 0; i < 256; i++) use(i);",
        "for (int i = 0; i < 256; i++) use(i & 255);",
        ["for (int i = 0; i < 256; i++) use(i % 255);"],
    ),
    "length": (
        "size_t (char *s)",
        "size_t n = 0; while (s[n]) n++; return n;",
        "return strlen(s);",
        ["return strlen(s + 1) + 1;", "return strlen(s) + (strlen(s) == 99);"],
    ),
    "length_of_a_word": (
        "size_t (char *s)",
        "size_t n = 0; while (s[n] && s[n] != 32) n++; return n;",
        "char *p = s; while (*p && *p != 32) p++; return p - s;",
        ["return strlen(s);"],
    ),
    "division_of_a_positive": (
        "int (int x)",
        "return x > 0 ? x / 255 : x % 7;",
        "return x > 0 ? (int)(x / 255u) : x % 7;",
        ["return x > 0 ? x / 255 : (int)(x % 7u);"],
    ),
    "empty_string": ("int (char *s)", "return strlen(s) == 0;", "return !s[0];", ["return !s[0] || !s[1];"]),
}
#: Their twins are wrong at any width, and slow to reject at the host's.
NARROWED = {"fill_downward", "copy_that_may_overlap", "fill_that_skips", "unrolled_by_two", "store_that_may_alias"}


@cache
def rewrites(*flags):
    """Each rewrite's functions: the old, the right one, and the wrong ones."""
    bodies = {name: (heading, [old, new, *wrong]) for name, (heading, old, new, wrong) in REWRITES.items()}
    text = "".join(
        f"{heading.replace(' (', f' {name}{number}(', 1)} {{ {body} }}\n"
        for name, (heading, versions) in bodies.items()
        for number, body in enumerate(versions)
    )
    functions = c_to_module(PRELUDE + text, SSA, *flags).functions
    return {name: [functions[f"{name}{at}"] for at in range(len(each))] for name, (_, each) in bodies.items()}


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_proved_and_its_twins_are_not(name):
    old, new, *twins = rewrites()[name]
    assert is_proved(old, new, undef_inputs=False)
    if name in NARROWED:
        old, new, *twins = rewrites(NARROW)[name]
        assert is_proved(old, new, undef_inputs=False)
    assert not any(is_proved(old, twin, undef_inputs=False) for twin in twins)


WALK = "%h = load ptr, ptr %p; br label %l; l:; %n = phi ptr [%h, %0], [%m, %b]; %c = icmp eq ptr %n, null; "
WALK += "br i1 %c, label %e, label %b; b:; call void @g(); %m = load ptr, ptr %n; br label %l; e:; ret i64 0"
SUNK = "br label %l; l:; %a = phi ptr [%p, %0], [{}, %b]; %n = load ptr, ptr %a{}; %c = icmp eq ptr %n, null; "
SUNK += "br i1 %c, label %e, label %b; b:; call void @g(); br label %l; e:; ret i64 0"
NEXT = "%y = add {} i32 %x, 1; %z = sext i32 %y to i64; ret i64 %z"
WIDE = "%y = sext i32 %x to i64; %z = add i64 %y, 1; ret i64 %z"
BELOW = "%c = icmp {} i32 %x, 4; %z = zext i1 %c to i64; ret i64 %z"
MASKED = "%v = {}; %b = trunc i16 %v to i1; br i1 %b, label %e, label %e; e:; ret i64 0"
COMPARED = "%v = call i32 @{}(ptr %p, ptr %p, i64 4); %c = icmp {} i32 %v, 0; %z = zext i1 %c to i64; ret i64 %z"
TWO = "%a = alloca i8; %b = alloca i8; {} %c = icmp eq ptr %a, %b; %z = zext i1 %c to i64; ret i64 %z"
A, A_ENDS, B = (f"call void @llvm.lifetime.{mark};" for mark in ("start(ptr %a)", "end(ptr %a)", "start(ptr %b)"))
LIBRARY = """
target triple = "x86_64-unknown-linux-gnu"
declare i16 @half()
declare i32 @memcmp(ptr, ptr, i64) nounwind willreturn memory(argmem: read)
declare i32 @bcmp(ptr, ptr, i64) nounwind willreturn memory(argmem: read)
"""


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (WALK, SUNK.format("%n", ""), True),
        (WALK, SUNK.format("%p", ""), False),
        (WALK, SUNK.format("%n", ", align 16"), False),
        (NEXT.format("nsw"), WIDE, True),
        (NEXT.format("nuw"), WIDE, False),
        (WIDE, NEXT.format("nsw"), False),
        (BELOW.format("slt"), BELOW.format("samesign ult"), False),
        (MASKED.format("load i16, ptr %p"), MASKED.format("load i16, ptr %p, !noundef !{}"), False),
        (MASKED.format("call i16 @half()"), MASKED.format("call noundef i16 @half()"), False),
        (MASKED.format("call noundef i16 @half()"), MASKED.format("call noundef i16 @half()"), True),
        (TWO.format(""), TWO.format(A + A_ENDS + B), False),
        (TWO.format(A + B + A_ENDS), TWO.format(A + A_ENDS + B), False),
        (TWO.format(A + A_ENDS + B), TWO.format(A + A_ENDS + B), True),
        (COMPARED.format("memcmp", "eq"), COMPARED.format("bcmp", "eq"), True),
        (COMPARED.format("memcmp", "slt"), COMPARED.format("bcmp", "slt"), False),
    ],
)
def test_another_spelling_must_mean_the_same(source, target, expected):
    functions = ir_to_module(LIBRARY + pair("i64 (ptr noundef %p, i32 noundef %x)", source, target, TAGS)).functions
    assert is_proved(functions["src"], functions["tgt"]) == expected
