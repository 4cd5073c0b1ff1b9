import itertools

import pytest

from burnish import api
from tests.support.cli import burnish
from tests.support.compile import c_to_module, write


def analysed(tmp_path, text):
    return {found.function: found for found in api.analyze_growth(api.Sources([write(tmp_path, "a.c", text)]))}


HEAD = "#include <string.h>\nlong limit; long outside(long); static long more(long a, long b) { return b * b + a; }\n"
HEAD += "#include <stdlib.h>\nlong add(long, long); __attribute__((malloc)) long *boxed(long);\n"
CASES = {
    "for (long i = 0; i < n; i++) x += y;": ("polynomial", "O(n)"),
    "for (long i = 0; i < n; i++) x = y + x - i;": ("polynomial", "O(n)"),
    "for (long i = 0; i < n; i++) x = more(x, y);": ("polynomial", "O(n)"),
    "for (long i = 0; i < n; i++) x = more(y, x);": ("none", "O(n)"),
    "for (long i = 0; i < n; i++) { y += i; x += y * y; }": ("polynomial", "O(n)"),
    "for (long i = 0; i < n; i++) { y += x; x += y; }": ("none", "O(n)"),
    "x = 1; while (n-- > 0) x *= 3;": ("none", "O(n)"),
    "for (int i = 0; i < 4; i++) x *= x;": ("polynomial", "O(1)"),
    "while (n-- > 0) x = x * 5 % y;": ("polynomial", "O(n)"),
    "while (n-- > 0) x = (x + y) / 2;": ("polynomial", "O(n)"),
    "x <<= n;": ("none", "O(1)"),
    "while (n-- > 0) switch (n % 3) { case 0: x++; break; case 1: x = y; }": ("polynomial", "O(n)"),
    "for (long i = 0; i < n; i++) for (long j = i; j < y; j += 2) x++;": ("polynomial", "O(y·n + n^2)"),
    "for (long i = y; i < y + n; i++) x++;": ("polynomial", "O(n)"),
    "for (long i = 0; i < n && i < y * y && a[i]; i++) x++;": ("polynomial", "O(n)"),
    "for (long i = 0; i < n; i++) for (long j = n; j > 0; j /= 2) x++;": ("polynomial", "O(n·log n)"),
    "for (long i = 1; i < n; i *= 2) x++;": ("polynomial", "O(log n)"),
    "while (y < n) if (a[y]) y++; else n--;": ("polynomial", "unknown"),
    "for (long *p = a; p != a + n; p++) x += *p;": ("polynomial", "O(n)"),
    "for (long i = 0; i < limit; i++) x++;": ("polynomial", "O(limit)"),
    "for (long i = 0; i < strlen((char *)a); i++) x++;": ("polynomial", "O(strlen(a)^2)"),
    "memset(a, 0, n * sizeof y * y);": ("polynomial", "O(y·n) for y >= 0 and n >= 0"),
    "for (long i = 1; i < n; i++) a[i] = a[i - 1] + y; x = a[0];": ("polynomial", "O(n)"),
    "for (long i = 2; i < n; i++) a[i] = a[i - 1] + a[i - 2]; x = a[n];": ("none", "O(n)"),
    "for (long i = 0; i < n; i += y) x++;": ("unknown", "unknown"),
    "for (long i = 0; i < n; i++) n += y;": ("polynomial", "unknown"),
    "for (long i = 0; i != n; i++) { if (i > y * y) break; x++; }": ("polynomial", "O(y^2)"),
    "for (unsigned i = -1; i > 0; i--) x++;": ("polynomial", "O(1)"),
    "while (y != 1) { y = y % 2 ? 3 * y + 1 : y / 2; x++; }": ("unknown", "unknown"),
    "x = outside(x) & 15;": ("polynomial", "unknown"),
    "x = add(x, y);": ("unknown", "unknown"),
    "x = *boxed(x);": ("unknown", "unknown"),
    "a = malloc(8); *a = x; x = *a;": ("polynomial", "O(1)"),
    "for (unsigned long k = n; --k && a[k];) x++;": ("polynomial", "O(n) for n >= 1"),
    "for (unsigned long k = n; --k;) { if (a[x]) break; x++; }": ("polynomial", "O(n) for n >= 1"),
    "while (--n) { if (a[x]) break; x++; }": ("polynomial", "O(n) for n >= 1"),
    "for (long i = 0; n - i; i++) { if (a[i]) break; x++; }": ("polynomial", "O(n) for n >= 0"),
    "outside(0); x = *a;": ("unknown", "unknown"),
    "__builtin_setjmp((void **)a); if (a[9]--) __builtin_longjmp((void **)a, 1);": ("polynomial", "unknown"),
    "if (n) goto in; while (y--) { x++; in: n++; }": ("unknown", "unknown"),
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    functions = (f"long f{i}(long x, long y, long n, long *a) {{ {body} return x; }}" for i, body in enumerate(CASES))
    return analysed(tmp_path_factory.mktemp("growth"), HEAD + "\n".join(functions))


@pytest.mark.parametrize(("index", "body"), list(enumerate(CASES)))
def test_growth_and_cost(findings, index, body):
    found = findings[f"f{index}"]
    cost = found.cost + (f" for {' and '.join(found.cost_conditions)}" if found.cost_conditions else "")
    assert (found.growth, cost) == CASES[body], found.message


WRAPPING = {
    "unsigned f(unsigned x) { return x - 1; }": "at most x for x >= 1;",
    "unsigned f(unsigned x) { return x ? x - 1 : 0; }": "at most x;",
    "unsigned f(unsigned x, unsigned y) { return x - y; }": "at most x for x >= y;",
    "unsigned f(unsigned x) { return x < 100 ? x - (unsigned)-16 : 0; }": "at most 4294967295;",
    "unsigned f(unsigned x) { return ~x; }": "at most x + 4294967295;",
    "unsigned f(int x) { return x; }": "at most x for x >= 0;",
    "int f(unsigned x) { return x - 1; }": "at most x + 1;",
    "unsigned char f(int x) { return x; }": "at most 255;",
    "unsigned f(unsigned *p) { return *p; }": "at most *p;",
    "unsigned f(int *p) { return *p; }": "at most *p if no negative number from line 1 is used as unsigned;",
    "struct s { int a; unsigned n; }; unsigned f(struct s *p) { return p->n; }": "at most *p;",
    """unsigned g(void *v) { struct s { unsigned n; } *p = v; return p->n; }
    unsigned f(void *v) { struct s { int n; } *p = v; return p->n; }""": "if no negative number from line 2",
    "unsigned f(unsigned *p) { return *p - 1; }": "at most *p if the unsigned arithmetic at line 1 does not wrap;",
    "int f(int *p) { __builtin_memset(p, 0, 2); return *p; }": "at most *p if no write at line 1 changes just a part",
    "int f(int *p, int n) { __builtin_memset(p, 0, n * sizeof *p); return *p; }": "at most *p;",
    """union u { int c; struct __attribute__((packed)) { short a; int b; }; };
    int f(union u *p, int x) { p->b = x; return p->c; }""": "if no write at line 2 changes just a part",
    "int f(int *e, long n) { return __builtin_malloc(n) ? 0 : *e; }": "at most *e if no allocation at line 1 fails",
    "float f(int x) { return x; }": "at most x if the floating-point arithmetic at line 1 is exact;",
    "void f(unsigned n) { for (unsigned i = n - 1; i > 0; i--); }": "O(n) for n >= 1.",
    "void f(unsigned n) { while (n--); }": "O(n).",
    "void f(unsigned n) { for (unsigned i = 0; i != n; i++); }": "O(n).",
    "void f(unsigned n) { for (unsigned i = 0; i != n; i += 2); }": "has no counter that nears a limit.",
    "void f(unsigned n) { for (unsigned i = 0; i <= n; i++); }": "O(n) for n <= 4294967294.",
    "void f(unsigned n) { for (unsigned i = n; i >= 0; i--); }": "does not wrap.",
    "void f(int n) { for (unsigned char i = 0; i < n; i++); }": "O(n) for n <= 255.",
    "void f(unsigned n) { for (unsigned i = 1; i < n; i *= 2); }": "O(log n) for n <= 2147483648.",
    """void f(int n, char *s) {
        for (int i = 0; i != n && *s;) { unsigned char c; if (*s & 1) c = i + 1; else c = 1 + i; i = c; }
    }""": "has no counter that nears a limit.",
    "void f(unsigned long n) { for (int i = 0; i < n; i++); }": "O(n).",
    "void f(char *s, int n) { int i = 0; while (i != n && s[i]) i++; }": "O(n) for n >= 0.",
    "unsigned g(unsigned x) { return x - 1; } unsigned f(unsigned k) { return g(k - 2); }": "for k >= 3;",
    "unsigned g(unsigned x) { return x - 1; } unsigned f(unsigned k) { return k > 4 ? g(k) : 0; }": "at most k;",
    "unsigned g(unsigned x) { return x - 1; } int f(void) { return g(0); }": "breaks the conditions",
}


@pytest.mark.parametrize("source", WRAPPING)
def test_a_bound_that_a_wrap_could_break_carries_its_condition(tmp_path, source):
    assert WRAPPING[source] in analysed(tmp_path, source)["f"].message + "."


def test_a_large_unsigned_constant_is_not_taken_for_a_small_negative_one(tmp_path):
    text = "unsigned big(void) { return -1; } int small(void) { return -1; }"
    text += "long count(void) { long x = 0; for (unsigned i = -1; i > 0; i--) x++; return x; }"
    found = analysed(tmp_path, text)
    assert (found["big"].bound, found["small"].bound) == ("4294967295", "1")
    assert int(found["count"].bound) >= 2**32 - 1


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("unsigned char n = 200; int count = 0; for (int i = 0; i < n; i++) count++; return count;", 200),
        ("long i = 0; while ((unsigned)i != 3000000000u) i++; return i;", 3_000_000_000),
        ("long count = 0; for (unsigned char c = 30; c; c += 3) count++; return count;", 246),
        ("return x ? 4000000000u : 1;", 4_000_000_000),
        ("return (x + 0xc0000000u) / 2;", 0x60000000),
    ],
)
def test_a_constant_keeps_its_size_when_it_is_widened_chosen_or_halved(tmp_path, body, result):
    bound = analysed(tmp_path, f"long f(int x) {{ {body} }}")["f"].summary.result
    assert result <= bound.evaluate({"x": 1}) <= 2 * result + 2


def test_the_json_names_the_flows_and_the_line_in_the_way(tmp_path):
    text = "long f(long x, long y, long n) {\n while (n-- > 0) x += y * y;\n return x; }\n"
    text += (
        "long g(long x) {\n while (x > 9)\n x = x * x; return x; }\nlong h(long a, long b) { return a < b ? b : a; }"
    )
    f, g, h = burnish("analyze", "growth", "--json", write(tmp_path, "a.c", text)).records
    assert f["flows"] == {"x": "m", "y": "p", "n": "p"}
    assert (g["growth"], g["growth_line"], g["cost_line"]) == ("none", 6, 5)
    assert h["bound"] == "max(a, b)"


def test_a_long_chain_of_additions_needs_no_enumeration(tmp_path):
    names = [f"v{index}" for index in range(51)]
    chain = "".join(f"{b} = {a} + {b};" for a, b in itertools.pairwise(names))
    text = (
        f"long f({', '.join(f'long {name}' for name in names)}, long n) {{ while (n-- > 0) {{ {chain} }} return v50; }}"
    )
    assert analysed(tmp_path, text)["f"].growth == "polynomial"


def test_calls_are_followed_into_other_files(tmp_path):
    callee = write(tmp_path, "a.c", "long sum(long n) { long s = 0; while (n-- > 0) s += n; return s; }")
    caller = write(tmp_path, "b.c", "long sum(long); long f(long k) { return sum(k * k); }")
    assert [found.cost for found in api.analyze_growth(api.Sources([callee, caller]))] == ["O(n)", "O(k^2)"]


def test_a_semiring_of_one_s_own():
    class Latency:
        one = 0
        add = staticmethod(max)

        def multiply(self, a, b):
            return a + b

        def star(self, a):
            return float("inf") if a else 0

    module = c_to_module("int f(int a, int b, int c) { while (c--) a++; return a + b / 7 * 3; }")
    flows = api.value_flows(module.functions["f"], Latency(), lambda item: {"sdiv": 20, "phi": 0}.get(item.opcode, 1))
    assert flows == {"a": float("inf"), "b": 22}
