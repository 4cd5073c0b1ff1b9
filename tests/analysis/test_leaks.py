"""Leaks that `analyze heap` must name, and code that does not leak, however it looks."""

import random

import pytest

from burnish import api
from tests.analysis.test_heap import random_block
from tests.support.cli import burnish
from tests.support.compile import build, run_program, write

HEAD = """#define _GNU_SOURCE
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct box { char *data; struct box *next; int flag; };
int more(void); void outside(void *); char *kept;
static void *(*allocate)(size_t) = malloc;
static void die(void) { exit(1); }
static char *sure(void) { char *p = allocate(8); if (!p) die(); return p; }
static void check(void *p) { if (!p) die(); }
static char *cached(void) { return kept = malloc(8); }
static char *copy_if(char *s, int flag) { return flag ? strdup(s) : s; }
static int add(struct box *b, char *p) { if (b->flag) return -1; b->data = p; return 0; }
static void unref(struct box *b) { if (!--b->flag) free(b); }
static int ensure(struct box *b) { return !b->data && !(b->data = malloc(8)); }
static int fill(struct box *b) { b->data = malloc(8); return b->data ? 0 : -1; }
void look(void *p) {} void (*hook)(void *) = look;
static void (*const actions[])(void *) = {look, free};
static int parse(char *s, char **out) { if (!*s) return 0; *out = malloc(8); return strlen(s); }
static int format(char *s, char **out) { if (!*s) return -1; *out = malloc(8); return strlen(s); }
static char *next(struct box *b, char **at) { if (more()) { free(*at); *at = 0; return 0; }
  if (!*at) *at = malloc(8); return b->data; }
static char *make(int *failed) { return (*failed = more()) ? 0 : malloc(8); }
static struct box *boxed(void) { struct box *b = malloc(24); if (b) b->data = malloc(8); return b; }
static void visit(struct box *b, char *p) { if (b) visit(b->next, p); else puts(p); }
static void drop(struct box *b, char *p) { if (b) drop(b->next, p); else free(p); }
void *none(size_t n) { return 0; } void *(*exported[])(size_t) = {malloc, none};
void say(const char *, ...);
static void by_kind(struct box *b, char **out) { if (b->flag == 1) *out = malloc(8); }
static void empty(struct box *b) { free(b->data); }
struct doc *doc_open(char *), *doc_read(char *), *doc_find(char *), *doc_new(void), *doc_append(struct doc *, char *);
int doc_check(void *), doc_add(void *, void *), doc_parse(char *, struct doc **), buffer_add(struct box *, char *);
void doc_close(void *), buffer_release(struct box *), show(void *, int), *buffer_take(struct box *);
void doc_dealloc(void *), *doc_addr(char *); int doc_is_free(void *);
static void on_close(void *p) { doc_check(p); }
static void box_unref(struct box *b) { if (!--b->flag) doc_close(b); }
void tidy(void) { char *p = malloc(8); show(p, 0); free(p); doc_close(doc_new()); doc_close(doc_new()); }
"""
NEW = "char *p = malloc(8); if (!p) return 0;"
CASES = {
    f"{NEW} if (more()) return 0; free(p);": "at the return",
    f"{NEW} if (more()) goto out; return p; out: free(p);": None,
    f"{NEW} char *q = malloc(8); if (!q) return 0; outside(p); outside(q);": "at the return",
    "char *p = sure(); strcpy(p, s);": "at the return",
    "char *p = malloc(8), *q = sure(); if (!q) return 0; free(p); free(q);": None,
    f"{NEW} if (more()) die(); else free(p);": None,
    "while (more()) { char *p = strdup(s); if (more()) continue; free(p); }": "in the next iteration",
    "char *p = 0; if (n) p = malloc(8); more(); if (n) free(p);": None,
    "char *p = 0; if (b->flag > 2) p = malloc(8); more(); if (b->flag > 2) free(p);": None,
    "int k = 0; if (!n) k = more(); char *p = 0; if (k) p = malloc(8); if (n) return 0; free(p);": None,
    "int k = 0; if (!n) k = more(); char *p = 0; if (!k) p = malloc(8); if (n) return 0; free(p);": "at the return",
    "char small[8], *p = n > 8 ? malloc(n) : small; p[0] = 0; if (p != small) free(p);": None,
    f"{NEW} int status = more(); if (status) goto out; b->data = p; out: if (status) free(p);": None,
    f"{NEW} for (int i = 0; i < 3; i++) if (!i) b->data = p;": None,
    f"{NEW} outside(p);": None,
    f"{NEW} return strcpy(p, s);": None,
    f"{NEW} return p + 1;": None,
    f"{NEW} b->flag = (long)p;": None,
    f"{NEW} hook(p);": None,
    f"{NEW} actions[n](p); if (!n) free(p);": None,
    f"{NEW} actions[n | 1](p);": None,
    "char *p; if (parse(s, &p)) free(p);": None,
    "char *p; if (parse(s, &p) && more()) free(p);": "at the return",
    f"{NEW} switch (n & 1) {{ case 0: free(p); break; case 1: return p; }}": None,
    "double x = atof(s); char *p = 0; if (x > 1) p = malloc(8); more(); if (x > 1) free(p);": None,
    "cached();": None,
    "char *p = copy_if(s, n); if (n) free(p);": None,
    f"{NEW} if (add(b, p) < 0) return 0;": "at the return",
    f"{NEW} if (add(b, p) < 0) free(p);": None,
    f"{NEW} add(b, p);": None,
    "b = calloc(1, sizeof *b); if (b) unref(b);": None,
    "b = malloc(24); if (!b) return 0; b->data = strdup(s); if (n) return b; free(b);": "the result of strdup",
    "b = malloc(24); if (!b) return 0; b->data = strdup(s); if (n) return b; empty(b); free(b);": None,
    "struct box own; if (fill(&own)) return 0; if (more()) return 0; empty(&own);": "at the return",
    "struct box own; if (fill(&own)) return 0; return own.data;": None,
    "struct box own; fill(&own); outside(&own);": None,
    'char *p; if (asprintf(&p, "%d", n) < 0) return 0; puts(p);': "at the return",
    f"{NEW} p = realloc(p, n); return p;": "keep the old pointer",
    f"{NEW} char *q = realloc(p, n); if (!q) free(p); return q;": None,
    "b->data = realloc(b->data, n); if (!b->data) return 0;": "if realloc fails",
    "b->data = realloc(b->data, n); b->data[0] = 0;": None,
    f"{NEW} p = realloc(p, n); p[0] = 0; return p;": None,
    f'{NEW} if (more()) {{ say("%d: %s", n, p); return 0; }} free(p);': "at the return",
    f'{NEW} say("%z", p);': None,
    f"{NEW} visit(b, p);": "at the return",
    f"{NEW} drop(b, p);": None,
    "char *p; if (parse(s, &p) > 0) puts(p);": "at the return",
    "char *p; if (format(s, &p) < 0) return 0; free(p);": None,
    "char *p = 0; while (next(b, &p)) more();": None,
    "char *p = 0; if (b->flag == 2) by_kind(b, &p);": None,
    "char *p = 0; if (b->flag == 1) by_kind(b, &p);": "by_kind",
    "if (b->data) b->data = realloc(b->data, n), b->data[0] = 0;": None,
    "b->data = malloc(8); actions[n](b);": None,
    "b->data = realloc(b->data, n); strcpy(b->data, s); if (!b->data) return 0;": None,
    "struct box own; own.data = malloc(8), own.flag = more(); look(&own); if (own.flag) free(own.data); more();": None,
    f"{NEW} if (b->flag) {{ free(p); return s; }}": "at the return",
    "((void *(*)(size_t))b->data)(n);": None,
    "char *p = 0; int k = 0; while (more()) { k += n; p = p ? realloc(p, k) : malloc(k); *p = 0; } if (k) free(p);"
    " more();": None,
    "int failed; char *p = make(&failed); if (failed) return 0; return p;": None,
    "struct box *k = boxed(); if (!k) return 0; b->data = k->data; free(k);": None,
    "char *p = 0; for (int state = 0; more();) switch (state) { case 0: free(p); p = strdup(s); state = 1; break;"
    " case 1: state = 2; break; case 2: state = 3; break; case 3: state = 4; break; case 4: state = 5; break;"
    " case 5: p = 0; state = 0; } free(p);": "is lost",
    "b->data = realloc(b->data, n); if (!b->data) abort();": None,
    "struct box k = {0}; if (ensure(&k) || more()) return 0; free(k.data);": "a block that ensure stores",
    "static char a[9]; struct box k = {a}; if (ensure(&k) || more()) return 0; if (n) free(k.data);": None,
    "char a[9]; struct box k = {a}; if (ensure(&k) || more()) return 0; if (n) free(k.data);": None,
    'char *p = "none"; if (n && asprintf(&p, "%d", n) > 0) puts(p);': "asprintf",
    'char *p = "none"; if (parse(s, &p) > 0) puts(p);': "a block that parse stores",
    "char a[9], *p; if (parse(s, &p) <= 0) p = a; puts(p);": "a block that parse stores",
    "static char a[9]; struct { long m; struct box k; } o = {1, {a}}; if (ensure(&o.k) || more()) return 0;"
    " if (n) free(o.k.data);": None,
    "char *p = malloc(8); if (p && add(b, p)) return s;": "if add does not take it",
    "char *p = 0; while (more()) { char *q = realloc(p, n); if (!q) puts(s); p = q; p[n] = 0; } return p;": None,
    "char *p = 0; int k = 0; while (more()) if (more()) p = realloc(p, 9), p[k++] = 0; if (k == 0) return 0;"
    " puts(p); free(p);": None,
    "char *p = 0; int k = 0; while (more()) if (more()) p = realloc(p, 9), p[k++] = 0; if (k == 1) return 0;"
    " puts(p); free(p);": "is lost",
    "b->data = realloc(b->data, n); check(b->data);": None,
    f"{NEW} p = realloc(p, n); check(p); return p;": None,
    "char *p = 0; size_t k = 0; while (getline(&p, &k, stdin) > 0) puts(p);": "getline",
    "char *p = 0; size_t k = 0; while (getline(&p, &k, stdin) > 0) puts(p); free(p);": None,
    "char *p = 0; size_t k = 0; if (getline(&p, &k, stdin) > 0) return p; free(p);": None,
    "char *old = b->data; b->data = realloc(b->data, n); if (!b->data) free(old);": None,
    'FILE *f = fopen(s, "r"); if (!f || getc(f) < 0) return 0; fclose(f);': "close it",
    "struct addrinfo *a; if (getaddrinfo(s, 0, 0, &a) || more()) return 0; freeaddrinfo(a);": "getaddrinfo stores in a",
    "struct addrinfo *a; if (getaddrinfo(s, 0, 0, &a)) return 0; freeaddrinfo(a);": None,
}
DOC = "struct doc *d = doc_open(s); if (!d) return 0;"
#: Ownership that only the releases show.
CASES |= {
    f"{DOC} if (doc_check(d)) return 0; doc_close(d); return s;": "as doc_close does",
    f"{DOC} if (doc_check(d)) {{ doc_close(d); return 0; }} return d;": None,
    f"{DOC} if (more()) return 0; if (doc_check(d)) {{ doc_close(d); return 0; }} return d;": "d, from doc_open",
    f"{DOC} if (more()) return 0; if (n) {{ doc_close(d); return 0; }} return kept = s;": None,
    f"{DOC} if (n) d = doc_append(d, s); doc_close(d);": None,
    f"{DOC} outside(d);": None,
    f"{DOC} outside(d); if (n && more()) doc_close(d);": None,
    f"{DOC} if (more()) return 0; doc_dealloc(d); return s;": "as doc_dealloc does",
    "void *d = doc_read(s); if (!d || more()) return 0; return doc_is_free(d) ? s : kept;": None,
    "void *d = doc_addr(s); if (!d || more()) return 0; doc_close(d); return s;": None,
    f"while (more()) {{ {DOC} if (n) continue; doc_close(d); }} return s;": "in the next iteration",
    "void *d = doc_read(s); if (!d || more()) return 0; on_close(d); return s;": None,
    "void *d = doc_read(s); if (!d || more()) return 0; box_unref(d); return s;": "as box_unref does",
    "struct doc *d = doc_find(s); if (!d || more()) return 0; doc_close(d);": None,
    "struct doc *d = doc_new(); if (!d) return 0;": "as doc_close does",
    "struct doc *d; if (doc_parse(s, &d)) return 0; doc_close(d); return s;": None,
    "struct doc *d; if (doc_parse(s, &d)) return 0; if (doc_check(d)) return 0; doc_close(d); return s;": "stores in d",
    f"{NEW} outside(p); if (more()) return 0; free(p); return s;": "as free does",
    f"{NEW} if (doc_add(b, p)) free(p); if (more()) return 0;": None,
    f'{NEW} outside(p); if (more()) return 0; if (n) {{ free(p); return 0; }} return "kept";': None,
    f"{NEW} show(p, 0);": "as free does",
    f"{NEW} show(p, 1);": None,
    "void (*code)(void) = (void *)b->data; code(); free(code);": None,
    f"{NEW} outside(p); for (;;) if (more()) show(p, n), free(p), p = 0;": None,
    "struct box k = {0}; buffer_add(&k, s); buffer_add(&k, s); if (n) return 0; buffer_release(&k);": "stores in k",
    "struct box k = {0}; if (buffer_add(&k, s)) return 0; buffer_release(&k);": None,
    "struct box k = {0}; buffer_add(&k, s); if (n) { buffer_take(&k); return 0; } buffer_release(&k);": None,
    "struct box k = {0}; buffer_add(&k, s); if (n) { kept = k.data; return 0; } buffer_release(&k);": None,
}


def leaks_in(folder, text):
    return {found.function: found.leaks for found in api.analyze_heap(api.Sources([write(folder, "a.c", text)]))}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    head = "void *f{0}(char *s, struct box *b, int n) {{ {1} return 0; }}"
    return leaks_in(tmp_path_factory.mktemp("leaks"), HEAD + "\n".join(head.format(*each) for each in enumerate(CASES)))


@pytest.mark.parametrize(("index", "body"), list(enumerate(CASES)))
def test_leak_or_none(findings, index, body):
    messages = [each.message for each in findings[f"f{index}"]]
    assert len(messages) == bool(CASES[body]) and all(CASES[body] in each for each in messages), messages


def test_the_path_is_named_and_what_main_holds_at_its_end_is_no_leak(tmp_path):
    text = "#include <stdlib.h>\nint f(int a, int b) {\nchar *p = malloc(4);\nif (a)\nif (b)\nreturn -1;\nfree(p);\n"
    source = write(tmp_path, "a.c", text + "return 0; }\nint main(void) { return !malloc(4); }")
    f, main = burnish("analyze", "heap", "--json", source).records
    assert [(each["lost_at"], each["path"]) for each in f["leaks"]] == [([6], [4, 5])] and not main["leaks"]
    assert f"{source}:3:11: warning: leak: p, from malloc, is lost at" in burnish("analyze", "heap", source).stdout


def test_many_pointers_that_are_tested_and_later_passed_hide_no_leak(tmp_path):
    tests = "".join(f"char *p{i} = getenv(s); if (!p{i}) exit(1);" for i in range(150))
    uses = "".join(f"puts(p{i});" for i in range(150))
    assert leaks_in(tmp_path, f"{HEAD}void f(char *s) {{ char *p = malloc(8); {tests} {uses} }}")["f"]


def test_a_guarded_release_is_no_leak_in_ir_without_names(tmp_path):
    text = """declare ptr @doc_open() declare void @doc_close(ptr)
    define i32 @f(i1 %0) { %2 = call ptr @doc_open() br i1 %0, label %3, label %4
    3: call void @doc_close(ptr %2) br label %4
    4: ret i32 -1 }"""
    (found,) = api.analyze_heap(api.Sources([write(tmp_path, "a.ll", text)]))
    assert not found.leaks


def test_main_leaks_only_when_it_succeeds_and_only_what_it_frees_on_another_path(tmp_path):
    text = "#include <stdlib.h>\nint main(int n) { char *p = malloc(4), *q = malloc(4), *r = malloc(4);"
    text += "if (n > 2) return 1; free(r); if (n) return 0; free(q); }"
    assert [each.message.split(",")[0] for each in leaks_in(tmp_path, text)["main"]] == ["leak: q"]


def test_freeing_the_structure_that_holds_a_block_is_no_refusal_of_the_block(tmp_path):
    text = HEAD + "void f(char *s) { struct box *b = malloc(24); if (b) b->data = strdup(s); free(b); }"
    assert [each.refused_by for each in leaks_in(tmp_path, text)["f"]] == [None]


FALLIBLE = """
static char *copy(char *s) { if (!s) return 0; char *p = malloc(9); if (!p) return 0; return strcpy(p, s); }
static char *copy_word(char *s) { return *s ? copy(s) : 0; }
static void *array(size_t n, size_t size) { return size && n > -1ul / size ? 0 : allocate(n * size); }
static void *limited(size_t n) { return n > 1 << 24 ? 0 : malloc(n); }
static void *block_of_input(size_t n) { return more() ? 0 : malloc(n); }
static struct box *wrap(char *p, int check) {
  if (check && more()) return 0; struct box *b = malloc(24); if (b) b->data = p; return b; }
static int fill_twice(struct box *b) { if (fill(b) < 0) return -1; return fill(b->next); }
"""
NEEDS_A_FAILED_ALLOCATION = {
    "if (!(kept = copy(s))) return 0;": True,
    "if (!(kept = copy_word(s))) return 0;": False,
    "if (!(kept = array(n, n))) return 0;": True,
    "if (!(kept = block_of_input(n))) return 0;": False,
    "if (!(kept = limited(n))) return 0;": False,
    "if (!(kept = limited(8))) return 0;": True,
    "if (!(kept = (char *)doc_new())) return 0;": True,
    "if (fill_twice(b)) return 0;": True,
    "if (fill_twice(b) || more()) return 0;": False,
    "return wrap(p, 0);": True,
    "return wrap(p, n);": False,
    'if (asprintf(&kept, "%d", n) < 0) return 0;': True,
    "if (!b->next) return 0;": True,
    "if (!b->data) return 0;": False,
    "char *q = realloc(p, n); if (!q) return 0; p = q;": True,
    'if (!(kept = (char *)fopen(s, "r"))) return 0;': False,
}


def test_a_leak_that_needs_an_allocation_to_fail_is_rare(tmp_path):
    head = "void *f{0}(char *s, struct box *b, int n) {{ b->next = malloc(24); char *p = malloc(8); {1} return p; }}\n"
    text = HEAD + FALLIBLE + "".join(head.format(*each) for each in enumerate(NEEDS_A_FAILED_ALLOCATION))
    found = leaks_in(tmp_path, text)
    leaks = {body: found[f"f{index}"][0] for index, body in enumerate(NEEDS_A_FAILED_ALLOCATION)}
    assert {body: leak.rarity == "out of memory" for body, leak in leaks.items()} == NEEDS_A_FAILED_ALLOCATION
    assert all((leak.priority < 0.1) == ("if an allocation fails" in leak.message) for leak in leaks.values())


LEAKY = "int {}(void) {{ char *p = malloc(8); if (more()) return -1; free(p); return 0; }}\n"
OPTIONS = 'void {}(int n, char **w) {{ char *p = 0; while (getopt(n, w, "a:") > 0) p = strdup(optarg); free(p); }}\n'


def test_a_leak_after_which_its_function_cannot_run_again_is_rare(tmp_path):
    once, again = ["single", "fatal", "passed_up"], ["ignored", "caught", "hooked", "in_a_tree"]
    text = HEAD + "#include <setjmp.h>\n#include <unistd.h>\n" + "".join(map(LEAKY.format, once + again))
    text += OPTIONS.format("options") + OPTIONS.format("builtin")
    text += """jmp_buf top; int (*callback)(void) = hooked;
    static void fail(void) { longjmp(top, 1); }
    static int step(void) { return passed_up() ? 2 : 0; }
    static void walk(struct box *b) { if (b) in_a_tree(), walk(b->next), walk((struct box *)b->data); }
    int main(int n, char **words) {
      while (more()) {
        ignored(), builtin(n, words);
        if (fatal() < 0) die();
        if (step()) return 1;
        if (caught()) fail();
      }
      options(n, words), single(), hooked(), walk((struct box *)kept); }"""
    rare = {name: leaks[0].rarity == "once" for name, leaks in leaks_in(tmp_path, text).items() if leaks}
    assert rare == dict.fromkeys([*once, "options"], True) | dict.fromkeys([*again, "builtin"], False)


def test_what_a_library_exports_can_run_again_though_its_demo_calls_it_once(tmp_path):
    command = "int command(void) { char *p = sure(); if (more()) return 1; free(p); return 0; }"
    demo = "int exported_once(void), command(void); int main(void) { return exported_once() || command(); }"
    files = [write(tmp_path, "a.c", HEAD + LEAKY.format("exported_once") + command), write(tmp_path, "b.c", demo)]
    rarities = {leak.function: leak.rarity for each in api.analyze_heap(api.Sources(files)) for leak in each.leaks}
    assert rarities == {"exported_once": None, "command": "once"}


FILL = "p->title = strdup(s);"
IS_OVERWRITTEN = {
    f"void NAME(TYPE *p, char *s) {{ while (more()) if (more()) {{ {FILL} if (!p->title) return; }} }}": True,
    f"static void NAME(TYPE *p, char *s) {{ {FILL} }} void all_NAME(TYPE *p) {{ while (more()) NAME(p, kept); }}": True,
    "static void NAME(TYPE *p) { p->title = sure(); } void all_NAME(TYPE *p) { while (more()) NAME(p++); }": False,
    f"void NAME(TYPE *p, char *s) {{ while (more()) {{ free(p->title); {FILL} }} }}": False,
    f"void NAME(TYPE *p, char *s, int k) {{ for (int i = 0; more(); i++) if (i == k) {FILL} }}": False,
    f"static int NAME(TYPE *p, char *s) {{ if (more()) return 0; {FILL} return 1; }}"
    " void all_NAME(TYPE *p) { while (more()) if (NAME(p, kept)) break; }": False,
    f"static int NAME(TYPE *p, char *s) {{ if (more()) return 0; {FILL} return 1; }}"
    " void all_NAME(TYPE *p) { while (more()) if (!NAME(p, kept)) break; }": True,
    f"void init_NAME(TYPE *p, char *s) {{ {FILL} }}": False,
    f"TYPE only_NAME; void NAME(TYPE *p, char *s) {{ while (more()) {FILL} }}": False,
    f"void NAME(TYPE *p, char *s) {{ while (more()) if (!p->title) {FILL} }}": False,
    f"void NAME(TYPE *p, char *s) {{ while (more()) if (!p->seen) p->seen = 1, {FILL} }}": False,
    f"void NAME(TYPE *p, char *s) {{ while (more()) {{ {FILL} outside(p); }} }}": False,
    f"void NAME(TYPE *p, char *s) {{ while (more()) {{ {FILL} end_NAME(p); }} }}": False,
    "void NAME(TYPE *p, char *s) { while (more()) { p->next = calloc(1, 24); p->next->title = sure(); } }": False,
}


def test_a_member_that_may_still_own_a_block_must_not_get_another(tmp_path):
    head = "TYPE { char *title; int seen; TYPE *next; }; void end_NAME(TYPE *p) { free(p->title); }"
    lines = [f"{head} {each}\n" for each in IS_OVERWRITTEN]
    text = "".join(each.replace("TYPE", "struct NAME").replace("NAME", f"c{i}") for i, each in enumerate(lines))
    found = leaks_in(tmp_path, f"{HEAD}#line 1\n{text}")
    named = {each.position.line for leaks in found.values() for each in leaks if "the member title" in each.message}
    assert {body: line in named for line, body in enumerate(IS_OVERWRITTEN, 1)} == IS_OVERWRITTEN


def test_a_static_function_leaks_only_for_arguments_that_a_caller_passes(tmp_path):
    body = "(char **out, int n) { char *p = malloc(8); if (!out || n == 2) return; *out = p; }\n"
    text = HEAD + "".join(f"static void {name}{body}" for name in ("never", "null", "two"))
    found = leaks_in(tmp_path, text + "void f(char **out) { never(&kept, 1), null(out, 1), two(&kept, 2); }")
    assert {name for name, leaks in found.items() if leaks} == {"null", "two"}


def test_no_more_blocks_are_left_than_were_held(tmp_path):
    text = "#include <stdlib.h>\nchar *f(int n) { char *p = malloc(8); if (!p || n) return 0; return p; }"
    (found,) = api.analyze_heap(api.Sources([write(tmp_path, "a.c", text)]))
    assert (found.allocations, found.retained, len(found.leaks)) == (1, 1, 1)


#: A block that is neither freed nor returned when the call ends was lost in it.
COUNTING = r"""
#include <stdio.h>
static unsigned state; static long used, freed[1 << 16], lines[1 << 16], lost[1 << 12];
static int coin(void) { return (state = state * 1103515245 + 12345) >> 16 & 1; }
static void *counted(int line) {
  if (coin() && coin()) return 0;
  lines[++used] = line, freed[used] = 0;
  return freed + used;
}
static void uncounted(long *block) { if (block) *block = 1; }
#define malloc(size) counted(__LINE__)
#define free uncounted
#line 1
"""
DRIVER = r"""
int main(void) {
  for (unsigned f = 0; f < sizeof all / sizeof *all; f++) for (unsigned run = 0; run < 600; run++) {
    state = run * 2654435761u, used = 0;
    free(all[f](run & 1 ? freed : 0));
    for (int block = 1; block <= used; block++) lost[lines[block]] |= !freed[block];
  }
  for (int line = 0; line < 1 << 12; line++) if (lost[line]) printf("%d\n", line);
}
"""


def test_each_leak_that_is_named_happens_in_some_run(tmp_path):
    chance, count = random.Random(2), 120
    bodies = [random_block(chance, 0, 2).replace(";", ";\n") for _ in range(count)]
    text = "".join(f"void *f{i}(void *p) {{ void *q = 0, *r = 0; {b} return q; }}\n" for i, b in enumerate(bodies))
    found = leaks_in(tmp_path, f"#include <stdlib.h>\nint coin(void);\n#line 1\n{text}")
    named = {each.position.line for leaks in found.values() for each in leaks}
    table = f"void *(*all[])(void *) = {{{', '.join(f'f{index}' for index in range(count))}}};"
    lost = set(map(int, run_program(build(tmp_path, COUNTING + text + table + DRIVER, "-O0")).stdout.split()))
    assert named <= lost and len(named) > 0.9 * len(lost) > 20
