"""Random C functions on strings, lists and trees, and a driver that counts their steps in native runs.

Many are traps: they visit a subtree twice, or lengthen what they walk. The driver says which conditions a run broke.
"""

import random

HEAD = """
#include <string.h>
struct node { struct node *left, *right, *next; int key; char *name; };
struct cursor { char *at; struct node *node; unsigned long index; };
#ifndef STEP
#define STEP
#define SPLICE
#define STALL
#define CHECK(p)
#endif
"""
SIGNATURE = "(char *s, struct node *t, struct cursor *c, int n)"

_COUNTING = r"""
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
enum { SIZE = 400, NODES = 120, MOST = 300000 };
static char text[3 * SIZE], *const first = text + SIZE;
static long steps, relinked, stalled;
static jmp_buf out;
#define STEP if (++steps > MOST) longjmp(out, 1);
#define SPLICE relinked = 1;
#define STALL stalled = 1;
#define CHECK(p) if ((p) < first || (p) >= first + SIZE - 2) longjmp(out, 2);
static unsigned long counted(const char *s) { unsigned long n = strlen(s); steps += n; return n; }
#define strlen counted
"""
_DRIVER = r"""
#undef strlen
static struct node pool[NODES], spare[MOST];
static unsigned state;
static unsigned draw(unsigned below) { return ((state = state * 1103515245 + 12345) >> 16) % below; }
struct node *fresh(void) { struct node *node = &spare[steps % MOST]; *node = (struct node){.name = "x"}; return node; }
int main(void) {
  for (unsigned f = 0; f < sizeof all / sizeof *all; f++) for (unsigned run = 0; run < 12; run++) {
    state = 977 * f + run;
    static int length, count, n;
    length = run % 3 ? draw(SIZE - 4) : draw(3), count = run % 4 ? 1 + draw(NODES) : 1, n = draw(40);
    memset(text, 0, sizeof text);
    for (int i = 0; i < SIZE - 4; i++) first[i] = i == length ? 0 : "aaaaab"[draw(6)];
    memset(pool, 0, sizeof pool);
    for (int i = 0; i < count; i++) {
      pool[i].key = draw(3), pool[i].name = "name";
      for (struct node *at = pool; i;) {
        int way = run % 6 < 3 ? draw(3) : run % 3;
        struct node **link = way == 0 ? &at->left : way == 1 ? &at->right : &at->next;
        if (!*link) { *link = &pool[i]; break; }
        at = *link;
      }
    }
    struct cursor c = {first, pool, 0};
    steps = relinked = stalled = 0;
    int ending = setjmp(out);
    if (!ending) all[f](first, pool, &c, n);
    if (ending != 2) printf("%u %ld %d %d %d %d %ld %ld\n", f, steps, length, SIZE, count, n, relinked, stalled);
  }
}
"""

#: BODY stands for further statements, LINK and OTHER for members, and SELF for the function.
_LOOPS = [
    "for (char *p = s; *p; p++) { STEP CHECK(p) BODY }",
    "for (int i = 0; s[i]; i++) { STEP CHECK(s + i) BODY }",
    "for (int i = 0; s[i] != 'b'; i++) { STEP CHECK(s + i) BODY }",
    "for (char *p = s; *p; p += 2) { STEP CHECK(p) BODY }",
    "for (char *p = s + 1; *p; p++) { STEP CHECK(p) BODY }",
    "for (char *p = s; *p; p++) { STEP CHECK(p) p[1] = 'a'; }",
    "for (char *p = s; *p; p++) { STEP CHECK(p) if (*p == 'b') p++; BODY }",
    "{ int k = n * n; for (char *p = s; *p; p++) { STEP CHECK(p) if (*p == 'b' && k-- > 0) p = s; } }",
    "{ int k = n * n; for (char *p = s; *p;) { STEP CHECK(p) if (k-- > 0) { STALL } else p++; } }",
    "for (unsigned long i = 0; i < strlen(s); i++) { STEP BODY }",
    "for (c->at = s; *c->at; c->at++) { STEP CHECK(c->at) }",
    "for (c->index = 0; s[c->index]; c->index++) { STEP CHECK(s + c->index) }",
    "for (int i = 0; i < n; i++) { STEP BODY }",
    "for (struct node *p = t; p; p = p->LINK) { STEP BODY }",
    "for (struct node *p = t; p; p = p->key ? p->LINK : p->OTHER) { STEP BODY }",
    "for (struct node *p = t; p; p = p->LINK) for (struct node *q = p->OTHER; q; q = q->OTHER) { STEP }",
    "for (struct node *p = t; p; p = p->LINK) { STEP c->index += strlen(p->name); }",
    "for (struct node **p = &t; *p; p = &(*p)->LINK) { STEP BODY }",
    "for (c->node = t; c->node; c->node = c->node->LINK) { STEP }",
    "{ int k = n * n; for (struct node *p = t; p; p = p->LINK) { STEP if (k-- > 0) { SPLICE p->LINK = fresh(); } } }",
    "{ int k = n * n; for (struct node *p = t; p; p = k-- > 0 ? t : p->LINK) { STEP } }",
]
_SIMPLE = ["", "", "c->index += strlen(s);", "s[strlen(s) < 390 ? strlen(s) : 0] = 'a';", "t->key++;"]
_CALLS = [
    "SELF(s, t->LINK, c, n);",
    "SELF(s, t->LINK, c, n); SELF(s, t->OTHER, c, n);",
    "if (t->key) SELF(s, t->LINK, c, n); else SELF(s, t->OTHER, c, n);",
    "if (t->LINK) SELF(s, t->LINK->OTHER, c, n); SELF(s, t->OTHER, c, n);",
    "for (struct node *k = t->LINK; k; k = k->OTHER) { STEP SELF(s, k, c, n); }",
    "for (struct node *k = t; k; k = k->LINK) { STEP if (k->key) SELF(s, k->OTHER, c, n); }",
    "for (int i = 0; i < 2; i++) { STEP SELF(s, t->LINK, c, n); }",
    "CHECK(s) if (*s) SELF(s + 1, t, c, n);",
    "CHECK(s) if (*s == 'a') SELF(s + 2, t, c, n);",
    "if (n > 0) SELF(s, t, c, n - 1);",
    "SELF(s, t->LINK, c, n + 9);",
]


def random_functions(seed: int, count: int) -> list[str]:
    """Each is `void f<index>`, and may call an earlier one."""
    chance = random.Random(seed)

    def filled(template: str, index: int, depth: int) -> str:
        for name in ("LINK", "OTHER"):
            template = template.replace(name, chance.choice(["left", "right", "next"]))
        body = statement(index, depth - 1) if "BODY" in template else ""
        return template.replace("SELF", f"f{index}").replace("BODY", body)

    def statement(index: int, depth: int) -> str:
        if index and chance.random() < 0.15:
            string, node = chance.choice(["s", "s", "c->at"]), chance.choice(["t", "t", "t->next"])
            return f"f{chance.randrange(max(index - 5, 0), index)}({string}, {node}, c, n);"
        return filled(chance.choice(_LOOPS if depth > chance.random() else _SIMPLE), index, depth)

    def function(index: int) -> str:
        calls = [filled(chance.choice(_CALLS), index, 0) for _ in range(chance.choice([0, 0, 1, 1, 2]))]
        statements = [statement(index, 1) for _ in range(chance.randint(not calls, 2 - bool(calls)))]
        return f"void f{index}{SIGNATURE} {{ STEP if (!t) return; {' '.join([*statements, *calls])} }}"

    return list(map(function, range(count)))


def analysed_text(functions: list[str]) -> str:
    fresh = "static struct node spare[9]; static int used;\nstatic struct node *fresh(void) { return spare + used++; }"
    return "\n".join([HEAD, fresh, *functions])


def counted_text(functions: list[str]) -> str:
    """It prints the function, its steps, the sizes of `s` and `t`, `n`, and whether it relinked or stalled."""
    table = f"void (*all[]){SIGNATURE} = {{{', '.join(f'f{index}' for index in range(len(functions)))}}};"
    return "\n".join([_COUNTING, HEAD, "struct node *fresh(void);", *functions, table, _DRIVER])
