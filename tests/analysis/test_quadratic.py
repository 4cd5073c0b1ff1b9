"""Accidentally quadratic code, and the code that only looks like it."""

import pytest

from burnish import api
from burnish.report.topics import TOPICS
from tests.support.cli import burnish
from tests.support.compile import write

HEAD = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct node { struct node *next; int value; };
struct list { struct node *head, *tail; int *items; int count, capacity; char *text; };
void use(int); int more(void); char *word(void);
static int length(struct node *p) { int n = 0; for (; p; p = p->next) n++; return n; }
static struct node *nth(struct list *l, int i) { struct node *p = l->head; while (p && i-- > 0) p = p->next; return p; }
static void say(char *out, const char *text) { strcat(out, text); }
static int find(struct list *l, int x) { for (int i = 0; i < l->count; i++) if (l->items[i] == x) return i; return -1; }
static void push(struct list *l, int x) { l->items[l->count++] = x; }
static int at_end(struct list *l) { return l->count >= strlen(l->text); }
static int measured(char *s, int n) { return n < 0 ? strlen(s) : n; }
static int has(struct list *l, char *s) {
  for (struct node *p = l->head; p; p = p->next) if (!strcmp((char *)(p + 1), s)) return 1; return 0; }
static void prepend(struct list *l, struct node *k) { k->next = l->head; l->head = k; }
static void clear(struct list *l) { l->head = 0; }
static char *joined(char *a, char *b) { size_t n = strlen(a); a = realloc(a, n + 99); strcpy(a + n, b); return a; }
"""
NEW = "struct node *k = calloc(1, sizeof *k);"
LAST = "struct node *p = l->head; while (p->next) p = p->next;"
FIND = "struct node *p = t; while (p && strcmp((char *)(p + 1), word())) p = p->next; if (p) continue;"
SEEK = "int i = 0; for (; i < l->count; i++) if (!strcmp(l->text + i, {})) break; push(l, i);"
CASES = {
    "for (int i = 0; i < strlen(s); i++) s[i] ^= 1;": "string length",
    "for (; *s; s++) use(strlen(s));": "string length",
    'for (int x, k; sscanf(s, "%d%n", &x, &k) == 1; s += k) use(x);': "string length",
    "for (; *s; s += strlen(s) + 1) use(*s);": None,
    "while (more()) { while (*s) s++; s++; }": None,
    "for (; *s; s++) { char *e = s; while (*e) e++; use(e - s); }": "string length",
    "while (!at_end(l)) l->count++;": "string length",
    "for (; *s; s++) use(measured(s, 1));": None,
    "while (more()) use(at_end(l));": None,
    "while (more()) use(strlen(word()));": None,
    'for (int i = 0; i < strlen("abc"); i++) use(i);': None,
    "while (more()) strcat(s, word());": "string append",
    'while (getopt(n, &s, "a:") > 0) strcat(s, optarg);': None,
    "while (more()) say(s, word());": "string append",
    'while (more()) sprintf(s + strlen(s), "%d", n);': "string append",
    "while (more()) s = joined(s, word());": "string append",
    "while (more()) { s[0] = 0; strcat(s, word()); puts(s); }": None,
    "while (more()) { strcpy(s, word()); say(s, word()); }": None,
    "while (more()) { strcat(s, word()); s += strlen(s); }": None,
    "while (more()) { size_t k = strlen(s); strcat(s, word()); puts(s); s[k] = 0; }": None,
    "while (more()) { strcat(s, word()); puts(s); s[n] = 0; }": None,
    "while (more()) { *strrchr(s, '.') = 0; strcat(s, word()); }": None,
    "while (more()) { strcpy(s + n, word()); strcat(s, word()); }": None,
    "while (more()) { size_t k = strlen(s); s[k] = n; s[k + 1] = 0; }": "string append",
    "for (int i = 0; more(); i++) s = realloc(s, 1L << i);": None,
    "for (int i = 0; more(); i++) s = realloc(s, i % 8 + 1);": None,
    "for (int i = 0; i < 4; i++) strcat(s, word());": None,
    "if (l->count == 4) for (int i = 0; i < l->count; i++) strcat(s, word());": None,
    "if (n > 9) return; for (int i = 0; i < n; i++) strcat(s, word());": None,
    "if (n < 9) return; for (int i = 0; i < n; i++) strcat(s, word());": "string append",
    "for (int i = 0; i < length(l->head); i++) use(i);": "list length",
    "for (int i = 0; i < n; i++) use(nth(l, i)->value);": "list index",
    "for (int i = 0; i < n; i++) use(nth(l, 0)->value + nth(l + i, i)->value);": None,
    f"while (more()) {{ {NEW} {LAST} p->next = k; }}": "list append",
    f"while (more()) {{ {NEW} struct node **p = &l->head; while (*p) p = &(*p)->next; *p = k; }}": "list append",
    f"while (more()) {{ {NEW} {LAST} p->next = k; clear(l); }}": None,
    f"while (more()) {{ {NEW} for (t = l->head; t->next; t = t->next) t->value++; t->next = k; }}": None,
    f"while (more()) {{ {NEW} l->tail->next = k; l->tail = k; }}": None,
    f"while (more()) {{ {NEW} while (t->next) t = t->next; t->next = k; }}": None,
    f"while (more()) if (!has(l, word())) {{ {NEW} prepend(l, k); }}": "list insert",
    f"while (more()) if (!has(l, word())) {{ {NEW} prepend(l + 1, k); }}": None,
    f"while (more()) if (!has(l, word())) {{ {NEW} prepend(l, k); }} else clear(l);": None,
    f"while (more()) {{ {FIND} {NEW} k->next = t; t = k; }}": "list insert",
    f"struct node *z = 0; while (more()) {{ {FIND} {NEW} if (z) z->next = k; else t = k; z = k; }}": "list insert",
    f"while (more()) {{ {NEW} for (t = l->head; t && strcmp((char *)(t + 1), s);) t = t->next;"
    " if (t) l->head = k; }": None,
    "while (more()) { " + SEEK.format('"a"') + " }": None,
    "while (more()) { " + SEEK.format("s") + " }": "array insert",
    f"while (more()) {{ {FIND} use(n); }}": None,
    "while (more()) if (find(l, n = more()) < 0) push(l, n);": "array insert",
    "while (more()) if (find(l, n = more()) < 0) push(l, n); else l->count = 0;": None,
    "while (more()) use(find(l, more()));": None,
    "for (int i = 0; i < n; i++) for (int k = 0; k < i; k++) if (l->items[k] == l->items[i]) return;": "array insert",
    "for (int i = 0; i < n; i++) for (int k = 0; k < i; k++) l->items[i] += l->items[k];": None,
    "while (more()) memmove(l->items, l->items + 1, --l->count * 4);": "array shift",
    "for (int i = 0; i < n; i++) if (more()) memmove(&s[i], &s[i + 1], --n - i);": "array shift",
    "while (more()) memmove(s, s + more(), n);": None,
    "for (int i = 0; more(); i++) s = realloc(s, i + 1);": "buffer growth",
    "while (more()) { l->items = realloc(l->items, ++l->count * 4); l->items[l->count - 1] = n; }": "buffer growth",
    "for (int i = 0; more(); i++) if (i == n) s = realloc(s, n *= 2);": None,
    "for (int i = 1; more(); i++) if (!(i & (i - 1))) s = realloc(s, 2 * i);": None,
    "while (more()) if (++l->count > l->capacity) l->text = realloc(l->text, l->capacity = 2 * l->count);": None,
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    head = "static void f{0}(char *s, struct list *l, struct node *t, int n) {{ {1} }} void *keep{0} = f{0};"
    text = HEAD + "\n".join(head.format(index, body) for index, body in enumerate(CASES))
    found = api.analyze_growth(api.Sources([write(tmp_path_factory.mktemp("quadratic"), "a.c", text)]))
    return [each for growth in found for each in growth.quadratic]


@pytest.mark.parametrize(("index", "body"), list(enumerate(CASES)))
def test_pattern(findings, index, body):
    patterns = {each.pattern for each in findings if each.outer and each.outer.line == HEAD.count("\n") + 1 + index}
    assert CASES[body] in patterns if CASES[body] else not patterns


def test_appending_within_a_small_size_is_only_a_note(tmp_path):
    text = HEAD + "size_t strlcat(char *, const char *, size_t);\n"
    text += "".join(f"void f{size}(char *s) {{ while (more()) strlcat(s, word(), {size}); }}\n" for size in (99, 9999))
    found = api.analyze_growth(api.Sources([write(tmp_path, "a.c", text)]))
    assert [each.severity for growth in found for each in growth.quadratic] == [api.Severity.NOTE, api.Severity.WARNING]


def test_a_string_of_a_fixed_size_is_left_to_a_profile(tmp_path):
    is_fixed = {
        "while (more()) strncat(s, word(), n - strlen(s) - 1);": True,
        "char b[9999]; gets(b); for (int i = 0; i < strlen(b); i++) b[i] ^= 1; puts(b);": True,
        "while (more()) strncat(s, word(), n);": False,
    }
    text = "".join(f"void f{i}(char *s, int n) {{ {body} }}\n" for i, body in enumerate(is_fixed))
    found = api.analyze_growth(api.Sources([write(tmp_path, "a.c", f"{HEAD}char *gets(char *);\n{text}")]))
    priorities = {growth.function: each.priority for growth in found for each in growth.quadratic}
    least = TOPICS["quadratic"].needs_profile_below
    assert {body: priorities[f"f{i}"] < least for i, body in enumerate(is_fixed)} == is_fixed


def test_an_append_by_a_walk_is_named_if_a_callback_leads_to_it(tmp_path):
    add = "static void {}(struct node *p, struct node *k) {{ while (p->next) p = p->next; p->next = k; }}\n"
    text = HEAD + add.format("often") + add.format("once")
    text += add.format("step").removeprefix("static ")
    text += """void *hook = often; void f(void) { once(malloc(16), malloc(16)); }
    void stage(struct list *l) { step(l->head, malloc(16)); } void job(struct list *l) { stage(l); }
    void splice(struct list *l, struct node *p, int n) {
      struct node *rest = n ? l->head->next : l->tail; while (p->next) p = p->next; p->next = rest; }"""
    found = api.analyze_growth(api.Sources([write(tmp_path, "a.c", text)]))
    assert [each.function for each in found if each.quadratic] == ["often"]


def test_a_search_before_each_insert_is_named_if_some_loop_leads_to_it(tmp_path):
    add = "static void {}(struct list *l, int x) {{ for (int i = 0; i < l->count; i++) if (l->items[i] == x) return;"
    text = HEAD + "".join(add.format(name) + " push(l, x); }\n" for name in ("often", "once"))
    text += "struct list *pick(void); void f(void) { while (more()) often(pick(), more()); once(pick(), 1); }"
    found = api.analyze_growth(api.Sources([write(tmp_path, "a.c", text)]))
    assert [(each.function, each.pattern) for growth in found for each in growth.quadratic] == [
        ("often", "array insert")
    ]


def test_both_loops_are_named_across_files_and_an_exported_append_needs_no_caller(tmp_path):
    library = "struct node { struct node *next; };\nvoid add(struct node *p, struct node *k) {\n"
    library += "while (p->next)\n p = p->next;\np->next = k; }"
    user = "struct node; void add(struct node *, struct node *);\n"
    user += "void fill(struct node *p, struct node **all, int n) {\nwhile (n--)\nadd(p, all[n]); }"
    files = [write(tmp_path, "list.c", library), write(tmp_path, "user.c", user)]
    (alone,) = burnish("analyze", "growth", "--json", files[0]).records[0]["quadratic"]
    assert alone["outer"] is None and "on each call of add" in alone["message"]
    assert burnish("analyze", "growth", *files).stdout.splitlines()[1] == (
        f"{files[0]}:3:1: warning: quadratic: the loop at line 3, in add, walks the list to add to its end on each "
        f"iteration of the loop at {files[1]}:3 in fill; keep a pointer to the last node, and n²/2 steps become n"
    )
