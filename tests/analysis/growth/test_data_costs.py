"""Costs by the sizes of strings, lists, trees and arrays, and through function pointers."""

import pytest

from burnish import api
from tests.support.compile import write

HEAD = """#include <stdlib.h>
#include <string.h>
struct node { struct node *next, *child, *parent, **kids; int count; char *name; };
struct reader { char *at, *end; };
static void refill(struct reader *r) { r->at = r->end - 9; }
char *at; static void back(void) { at -= *at == 1; }
"""
TWICE, STAY = "its links lead to no node twice", "no link changes ahead of a walk"
CASES = {
    "while (*s) s++;": ("O(strlen(s))",),
    "for (int i = 0; s[i] == ' '; i++);": ("O(strlen(s))",),
    "while (*s != ',') s++;": ("O(size(s))",),
    "for (; *s; s++) s[1] = 'x';": ("O(size(s))",),
    "t->count = strcmp(t->name, s);": ("O(strlen(*))",),
    'char b[8]; strcpy(b, "word");': ("O(1)",),
    "s[0] = 'x'; t->count = strlen(s);": ("O(strlen(*))",),
    "memset(s, 0, r->end - r->at);": ("O(size(s))",),
    "while (r->at < r->end) r->at += 2;": ("O(size(*))",),
    "while (*r->at) *r->at++ = 1;": ("O(size(*))", "no call or alias changes the position of a loop at line 16"),
    "while (*r->at) { r->at++; refill(r); }": ("unknown",),
    "while (*s) s += *s == 'a';": ("O(size(s))", "each iteration at line 18 moves its pointer"),
    "for (t = t->child; t; t = t->next);": ("O(nodes(t))", TWICE),
    "while (t) { struct node *next = t->next; t->next = 0; t = next; }": ("O(nodes(t))", TWICE, STAY),
    "while (t) t = t->count ? t->child : t->parent;": ("unknown",),
    "if (t) { f(s, t->child, r); f(s, t->next, r); }": ("O(nodes(t))", TWICE),
    "for (t = t->child; t; t = t->next) f(s, t, r);": ("O(nodes(t))", TWICE),
    "for (; t; t = t->next) if (t->child) f(s, t->child, r);": ("O(nodes(t))", TWICE),
    "for (int i = 0; i < t->count; i++) f(s, t->kids[i], r);": ("O(nodes(t))", TWICE),
    "if (t) { f(s, t->next, r); f(s, t->next, r); }": ("unknown",),
    "for (t = t->next; t; t = t->next) f(s, t, r);": ("unknown",),
    "for (int i = 0; i < t->count; i++) f(s, t->kids[0], r);": ("unknown",),
    "for (unsigned i = 0; i < t->count; i++) f(s, t->kids[i], r);": ("O(nodes(t))", TWICE),
    "for (int i = 0; i < t->count; i++) f(s, t->kids[(unsigned char)i], r);": ("unknown",),
    "unsigned char i = 0; for (int k = 0; k < t->count; k++, i++) f(s, t->kids[i], r);": ("unknown",),
    "if (t) { t->count = 0; f(s, t->next, r); }": ("O(nodes(t))", TWICE),
    "if (t) { t->child = 0; f(s, t->next, r); }": ("O(nodes(t))", TWICE, STAY),
    "while (*at) { at++; back(); }": ("unknown",),
    "while (r->end[0]) { r->end++; if (*s) r[0] = r[1]; }": ("unknown",),
    "while (*r->at) { r->at++; if (*s) ((char *)r)[1] = 0; }": ("unknown",),
    "if (*s) f(s + 1, t, r);": ("O(strlen(s))",),
    "if (*s) { f(s + 1, t, r); f(s + 1, t, r); }": ("unknown",),
    'strsep(&s, ",");': ("O(size(*))",),
    'strtok(s, ",");': ("O(size(*))",),
}


def analysed(folder, *texts):
    sources = api.Sources([write(folder, f"{index}.c", text) for index, text in enumerate(texts)])
    return {found.function: found for found in api.analyze_growth(sources)}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    head = "void f{0}(char *s, struct node *t, struct reader *r) {{ {1} }}"
    functions = (head.format(index, body.replace("f(s", f"f{index}(s")) for index, body in enumerate(CASES))
    return analysed(tmp_path_factory.mktemp("data"), HEAD + "\n".join(functions))


@pytest.mark.parametrize(("index", "body"), list(enumerate(CASES)))
def test_cost_and_conditions(findings, index, body):
    found = findings[f"f{index}"]
    assert (found.cost, *found.cost_conditions) == CASES[body], found.message


def test_only_a_bound_that_runs_evidently_reach_is_given_without_at_most(tmp_path):
    text = "void all(int *a, int n) { for (int i = 0; i < n; i++) a[i] = 0; }\n"
    text += "void some(int *a, int n) { for (int i = 0; i < n; i++) for (int j = i; j < n && a[j]; j++); }"
    text += "void either(int n) { for (int i = 0; i < n; i++) for (int j = n; j < 5; j++); }"
    text += "void few(int n) { if (n > 9) __builtin_unreachable(); for (int i = 0; i < n; i++); }"
    found = analysed(tmp_path, text)
    assert found["all"].message.endswith("it costs O(n)")
    assert all("it costs at most O(" in found[name].message for name in ("some", "either", "few"))


def test_a_call_through_a_pointer_costs_its_dearest_callee_and_says_if_others_can_set_it(tmp_path):
    callees = """static int one(int n) { return n; }
        static int many(int n) { int s = 0; while (n-- > 0) s++; return s; }
        int (*pick(int which))(int) { return which ? one : many; }
        int (*hook)(int) = one;"""
    callers = """int (*pick(int))(int); extern int (*hook)(int);
        int closed(int n) { return pick(n)(n); }
        int open(int n) { return hook(n); }
        int foreign(int (*f)(long)) { return f(1); }"""
    found = analysed(tmp_path, callees, callers)
    assumed = ("calls through pointers reach only what these files store in them",)
    assert (found["closed"].cost, found["closed"].cost_conditions) == ("O(n)", ())
    assert found["open"].cost_conditions == found["open"].bound_conditions == assumed
    assert found["foreign"].cost == "unknown"


def test_no_callee_of_a_pointer_is_overlooked(tmp_path):
    program = """static int one(int n) { return 1; }
        static int many(int n) { int s = 0; while (n-- > 0) s++; return s; }
        static int apply(int (*f)(int), int n) { return f(n); }
        int not_called_by_main(int n) { return apply(many, n); }
        int main(int count, char **words) { return apply(one, count); }"""
    assert analysed(tmp_path, program)["not_called_by_main"].cost == "O(n)"
    library = """int namesake(int), unprototyped();
        static int one(int n) { return 1; }
        static void *resolve(void) { return one; }
        int chosen(int) __attribute__((ifunc("resolve")));
        int (*get(void))(int) { return namesake; }
        int loose(int n) { int (*f)(int) = n ? unprototyped : one; return f(n); }
        int late(int n) { int (*f)(int) = n ? chosen : one; return f(n); }"""
    user = """int (*get(void))(int);
        static int namesake(int n) { return 1; }
        int shadowed(int n) { return namesake(n) + get()(n); }"""
    found = analysed(tmp_path, library, user)
    assert {found[name].cost for name in ("loose", "late", "shadowed")} == {"unknown"}
