import random

import pytest

from burnish import api
from tests.support.cli import burnish
from tests.support.compile import build, clang, run_program, write

HEAD = """
#include <stdlib.h>
#include <string.h>
struct node { struct node *next; };
void outside(void);
int scanf(const char *, ...);
static void *make(void) { void *p = malloc(8); if (!p) abort(); return p; }
static void *maybe(int c) { if (c) return 0; return calloc(2, 4); }
static void drop(void *p) { if (p) free(p); }
"""
LOOP = "while (n-- > 0)"
CASES = {
    "*(char *)p = 0; free(p); p = malloc(4);": ("constant", 0, 4),
    "free(p); p = malloc(4);": ("bounded", 1, 4),
    "for (struct node *l = p, *next; l; l = next) { next = l->next; free(l); }": ("constant", 0, 0),
    f"{LOOP} {{ char *a = malloc(10), *b = malloc(20); free(a); free(b); }}": ("bounded", 2, 30),
    f"{LOOP} {{ char *a = strdup(p); if (a) a[0] = 0; free(a); }}": ("bounded", 1, None),
    f"{LOOP} {{ char *a = malloc(4); if (!a) continue; free(a); }}": ("bounded", 1, 4),
    f"{LOOP} {{ char *a = malloc(4); if (n == 7) continue; free(a); }}": ("grows", None, None),
    f"{LOOP} {{ char *a = 0; if (n & 1) a = malloc(4); free(a); }}": ("bounded", 1, None),
    f"char *a = 0; {LOOP} {{ free(a); a = malloc(n); }}": ("bounded", 1, None),
    f"{LOOP} drop(make());": ("bounded", 1, 8),
    f"{LOOP} free(maybe(n));": ("bounded", 1, None),
    f"{LOOP} {{ drop(p); make(); }}": ("grows", None, None),
    f"{LOOP} p = realloc(p, n);": ("grows", None, None),
    f"{LOOP} {{ char *a = malloc(4); if (!a) {{ free(a); free(a); malloc(4); malloc(4); }} else free(a); }}": (
        "grows",
        None,
        None,
    ),
    f"{LOOP} {{ malloc(4); outside(); }}": ("unknown", None, None),
    "if (n) { char *a = malloc(4); free(a); f(p, n - 1); }": ("bounded", 1, 4),
    "if (n) { char *a = malloc(4); f(p, n - 1); free(a); }": ("grows", None, None),
    f'{LOOP} scanf("%ms", p);': ("unknown", None, None),
    "__builtin_setjmp(p); if (malloc(4)) __builtin_longjmp(p, 1);": ("unknown", None, None),
    "((void (*)(void))p)();": ("unknown", None, None),
}


def analysed(tmp_path, text, **options):
    sources = api.Sources([write(tmp_path, "a.c", text)])
    return {found.function: found for found in api.analyze_heap(sources, **options)}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    functions = (f"void f{i}(void *p, int n) {{ {body.replace('f(p', f'f{i}(p')} }}" for i, body in enumerate(CASES))
    return analysed(tmp_path_factory.mktemp("heap"), HEAD + "\n".join(functions))


@pytest.mark.parametrize(("index", "body"), list(enumerate(CASES)))
def test_verdict_and_bounds(findings, index, body):
    found = findings[f"f{index}"]
    assert (found.heap, found.allocations, found.bytes) == CASES[body], found.message


def test_the_user_s_allocators_and_the_path_that_grows(tmp_path):
    text = "void *get(int); void put(int, void *);\nvoid even(int n) { while (n--) put(0, get(1)); }\n"
    text += "void leaks(int n) {\n while (n--) {\n void *p = get(1);\n if (n & 1)\n put(0, p);\n }\n}"
    source = write(tmp_path, "a.c", text)
    even, leaks = burnish("analyze", "heap", "--json", "--allocator", "get", "--deallocator", "put", source).records
    assert (even["heap"], leaks["heap"]) == ("bounded", "grows")
    assert {4, 5, 6} <= set(leaks["path"]) and 7 not in leaks["path"]


#: Frees are only counted, so the random programs may free a block twice; such runs are undefined, and left out.
COUNTING = r"""
#include <stdio.h>
#include <stdlib.h>
static long live, bytes, peak, peak_bytes, used, undefined; static unsigned state;
static struct { long size, freed; } blocks[1 << 16];
static int coin(void) { return (state = state * 1103515245 + 12345) >> 16 & 1; }
static void *counted_malloc(long size) {
  if (coin() && coin()) return 0;
  blocks[++used].size = size; blocks[used].freed = 0;
  if (++live > peak) peak = live;
  if ((bytes += size) > peak_bytes) peak_bytes = bytes;
  return &blocks[used];
}
static void counted_free(void *p) { long *b = p; if (b) { undefined |= b[1]; b[1] = 1; live--; bytes -= b[0]; } }
#define malloc counted_malloc
#define free counted_free
"""
DRIVER = r"""
int main(void) {
  for (unsigned f = 0; f < sizeof all / sizeof *all; f++) {
    long most = 0, most_bytes = 0, kept = 0;
    for (unsigned run = 0; run < 300; run++) {
      state = run; used = undefined = 0;
      void *given = malloc(8);
      live = bytes = peak = peak_bytes = 0;
      all[f](given);
      if (undefined) continue;
      if (peak > most) most = peak;
      if (peak_bytes > most_bytes) most_bytes = peak_bytes;
      if (live > kept) kept = live;
    }
    printf("%ld %ld %ld\n", most, most_bytes, kept);
  }
}
"""


def random_block(chance, index, depth):
    def statement():
        p, q = chance.choice("pqr"), chance.choice("pqr")
        helpers = chance.sample(range(index), min(index, 1))
        inner = random_block(chance, index, depth - 1) if depth else ""
        source = chance.choice([f"malloc({chance.randint(1, 9)})"] * 3 + [f"f{helper}(0)" for helper in helpers])
        simple = [f"{p} = {source};", f"free({p});", f"free({p}); {p} = 0;", f"{p} = {q};", f"if (!{p}) return {q};"]
        simple += [f"{p} = {source}; {inner} free({p}); {p} = 0;"] * 3
        simple += [f"free(f{helper}({p})); {p} = 0;" for helper in helpers]
        return chance.choice(
            [*simple, *(f"{head} {{ {inner} }}" for head in ["if (coin())", f"if ({p})", "while (coin())"])]
        )

    return " ".join(statement() for _ in range(chance.randint(1, 2)))


def test_no_run_allocates_more_than_is_claimed(tmp_path):
    chance, count = random.Random(1), 300
    bodies = [random_block(chance, min(index, 12), 2) for index in range(count)]
    text = "".join(
        f"void *f{i}(void *p) {{ void *q = 0, *r = 0; {body} return q; }}\n" for i, body in enumerate(bodies)
    )
    found = analysed(tmp_path, f"#include <stdlib.h>\nint coin(void) __attribute__((pure));\n{text}")
    table = f"void *(*all[])(void *) = {{{', '.join(f'f{index}' for index in range(count))}}};"
    seen = run_program(build(tmp_path, COUNTING + text + table + DRIVER, "-O0")).stdout.splitlines()
    claims = [
        (found[f"f{index}"], line) for index, line in enumerate(seen) if found[f"f{index}"].allocations is not None
    ]
    assert len(claims) > count / 2
    for claim, line in claims:
        most, most_bytes, kept = map(int, line.split())
        assert most <= claim.allocations and kept <= claim.retained, bodies[int(claim.function[1:])]
        assert claim.bytes is None or most_bytes <= claim.bytes, bodies[int(claim.function[1:])]


def test_new_and_delete_are_counted(tmp_path):
    source = 'extern "C" void f() { int *p = new int[3]; delete[] p; }'
    module = write(tmp_path, "a.ll", clang("-S", "-emit-llvm", "-o", "-", "-x", "c++", "-", stdin=source))
    (found,) = api.analyze_heap(api.Sources([module]))
    assert (found.allocations, found.bytes, found.retained) == (1, 12, 0)
