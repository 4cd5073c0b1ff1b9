"""Edits that random inputs do not reach: each is refuted in the terms of C, with a test that tells the files apart."""

import re
import shutil
import subprocess

import pytest

from burnish import api
from burnish.toolchain.clang import clang_command
from tests.support.compile import write

EDITED = """
void *malloc(unsigned long), free(void *), note(const char *, int), fill(int *);
int strcmp(const char *, const char *), poll_once(void *);
struct node { struct node *next, *owner; unsigned magic; const char *name; int (*hook)(int); int count; };

static int deep(struct node *p) { return p->next->count @+|-@ 1; }
int linked(struct node *p) {
    while (p && p->magic != 0xC0FFEE) p = p->next;
    if (!p || p->owner != p || strcmp(p->name, "left")) return 0;
    return deep(p);
}
int scripted(struct node *p) {
    int n;
    for (int i = 0; i < 2; i++)
        if (poll_once(p) != 7000 + i) return 0;
    fill(&n);
    if (n == 123456 && p->hook(n) == 99) note("seen", @1|2@);
    return 0;
}
int starved(struct node *p, int n) {
    for (; n > 40000; n -= 9) p->magic ^= n;
    if (n != 31337 || (p->next = malloc(sizeof *p))) return 0;
    p->count = @1|2@;
    return 1;
}
void unsized(const char *text) { note(text, @0|__builtin_strlen(text)@); }
int span(char *p, char *end) { return end - p > @100|101@; }
struct cursor { char *at, *end; };
long rest(struct cursor *c) { return c->end - c->at; }
int more(struct cursor *c) { return c->at != c->end ? @1|2@ : 0; }
int apart(char *p, char *end) { return end - p > @40000|50000@; }
int unset(int x) { int v @= 0|@; if (x) v = 1; return v; }
void __set_error(void), _init_tables(void);
void reserved(void) { __set_error(), _init_tables(); }
int atoi(const char *), vfprintf(void *, const char *, __builtin_va_list);
void *fopen(const char *, const char *), exit(int);
static void fatal(void *log, const char *format, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, format);
    vfprintf(log, format, rest);
    exit(1);
}
void reported(void *log, const char *port) {
    if (atoi(port) == 8080 && !fopen("file", "r")) fatal(log, "error %d", @1|2@);
}
int swapped(const char *a, const char *b) { return strcmp(@a, b|b, a@) < 0; }
static const char KINDS[256] = {['<'] = 1, ['z'] = 2, ['>'] = 3};
int parsed(const unsigned char *text) {
    for (int i = 0; i < 3; i++)
        if (KINDS[text[i]] != i + 1) return 0;
    return @1|2@;
}
int read_first(const char *text) { int n = atoi(text); return *text == '7' && !text[1] ? @n|7@ : 0; }
char *strcpy(char *, const char *), *strerror(int);
int shifted(char *to, char *from) { @|if (from == to + 1) return 1;@ strcpy(to, from); return 0; }
int digits(char c) {
    char text[2] = {c, 0}, *end = text;
    while (*end == '7') end++;
    return end - text == 1 ? @1|2@ : 0;
}
int _setjmp(void *);
void longjmp(void *, int);
int guarded(int x) { long place[64]; if (_setjmp(place)) return 0; return x == 4321 ? @1|2@ : 3; }
int caught(int x) { long place[64]; if (!_setjmp(place)) longjmp(place, @1|2@); return x; }
void blamed(int x) { if (x == 99) note(strerror(2), *strerror(2) @+|-@ 1); }
int patient(unsigned char *p, int n, int key) {
    int i = 0;
    if (n < 20 || n > 30) return 0;
    while (i < n) i++;
    return key == 7654321 && p[0] == 77 ? @1|2@ : 0;
}
void decode(int *);
int escaped(void) {
    struct { int line, last; } s = {1, 0};
    decode(&s.last);
    if (s.last != 92) return 0;
    decode(&s.last);
    return s.last == 120 ? @1|2@ : 0;
}
int mended(struct node *p) { @|if (!p) return 0;@ return p->count; }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("edits")


@pytest.fixture(scope="module")
def results(folder):
    text = EDITED.replace("||", "\0")
    sides = {"old.c": r"\1", "new.c": r"\2"}
    files = [
        write(folder, name, re.sub(r"@(.*?)\|(.*?)@", side, text).replace("\0", "||")) for name, side in sides.items()
    ]
    names = ["deep", "scripted", "starved", "mended", "unsized", "span", "more", "apart", "unset"]
    names += ["reported", "swapped", "parsed", "read_first", "shifted", "digits", "guarded", "caught", "blamed"]
    names += ["patient", "escaped"]
    return {each.function: each for each in api.verify(api.Sources(files), functions=names)}


def test_a_static_function_is_refuted_through_its_caller(results, folder):
    shown = results["deep"].counterexample
    assert results["deep"].reason == "the results differ, in a call through linked"
    [node] = [each.removesuffix("->magic = 12648430") for each in shown.memory if each.endswith("= 12648430")]
    assert {f"{node}->owner = {node}", f'{node}->name = "left"'} <= set(shown.memory)
    assert shown.divergence == f"at {folder}/new.c:6"


def test_outside_calls_return_and_write_what_the_path_needs(results):
    text = str(results["scripted"])
    assert "returns 7001" in text and "sets n = 123456" in text and 'the target note("seen", 2)' in text


def test_an_allocation_fails_where_the_path_needs_it(results):
    shown = results["starved"].counterexample
    assert shown.arguments["n"] == "31337" and "fails" in shown.memory[0]
    assert shown.divergence.endswith("p->count is 1 in the source and 2 in the target")


def test_the_system_fails_and_the_message_is_compared(results):
    text = str(results["reported"])
    assert 'port = "8080"' in text and "fopen (" in text and 'prints "error 1" and the target "error 2"' in text


def test_the_sign_of_a_comparison_is_certain_whatever_its_arguments(results):
    assert results["swapped"].verdict == "refuted"


def test_a_path_leads_through_a_table(results):
    assert '"<z>' in str(results["parsed"])


def test_a_conversion_sees_bytes_that_nothing_has_read_before(results):
    assert results["read_first"].verdict != "refuted"


def test_two_pointers_come_to_overlap_where_the_target_asks_whether_they_do(results):
    assert results["shifted"].counterexample.arguments["from"] == "to + 1"


def test_a_difference_of_pointers_into_a_local_does_not_show_its_address(results):
    assert results["digits"].verdict == "refuted"


def test_a_run_goes_on_past_setjmp_but_does_not_jump_back(results):
    assert results["guarded"].counterexample.arguments == {"x": "4321"}
    assert results["caught"].verdict == "unknown"


def test_a_loop_that_no_input_ends_early_is_run_to_its_end(results):
    assert results["patient"].verdict == "refuted"


def test_each_call_may_write_another_value_to_a_member(results):
    assert results["escaped"].verdict == "refuted"


def test_a_fix_of_undefined_behaviour_is_proved_with_its_input(results):
    assert results["mended"].verdict == "proved"
    assert re.search(r"only removes undefined behaviour at \S+old.c:\d+.* with p = NULL$", results["mended"].reason)


def test_pointers_that_are_subtracted_lie_in_one_object(results):
    assert results["span"].counterexample.arguments == {"p": "non-null", "end": "p + 101"}
    assert re.search(r"c->(at|end) = c->(at|end) [-+] \d", str(results["more"]))
    # Only addresses in two objects are so far apart in a trial.
    assert results["apart"].verdict == "unknown"


def test_no_test_is_written_for_undefined_behaviour_that_no_run_shows(results):
    assert results["unset"].verdict == "refuted" and "sanitisers do not report" in str(results["unset"].test)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs GCC's AddressSanitizer")
def test_the_written_test_shows_a_read_of_an_empty_object(results, folder):
    test = write(folder, "test.c", results["unsized"].test)
    for flags, status in (([], 1), ([f'-DSOURCE="{folder / "old.c"}"'], 0)):
        subprocess.run(["gcc", "-w", "-fsanitize=address", *flags, test, "-o", folder / "test"], check=True)
        assert subprocess.run([folder / "test"], capture_output=True).returncode == status


@pytest.mark.parametrize("name", ["deep", "scripted", "starved", "reported", "blamed"])
def test_the_written_test_fails_with_the_new_file_alone(results, folder, name):
    test = write(folder, "test.c", results[name].test)
    for flags, status in (([], 1), ([f'-DSOURCE="{folder / "old.c"}"'], 0)):
        subprocess.run([*clang_command(), "-w", *flags, test, "-o", folder / "test"], check=True)
        assert subprocess.run([folder / "test"], capture_output=True).returncode == status
