"""Blocks that are unreachable at exit."""

import re

from burnish import api
from tests.support.cli import burnish_process
from tests.support.compile import write
from tests.support.running import interpret, interpret_in_each_tier

#: Each size tells one block. Those of over 100 bytes are lost.
PROGRAM = """#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
struct node { struct node *next; };
static void *get(int size) { return calloc(1, size); }
static char *inside; static uintptr_t tagged; static struct node *list;
static int leave(void) { void *held = get(1); exit(3); }
static void late(void) { free(list); }
int main(int count, char **words) {
  inside = (char *)get(9) + 4, tagged = (uintptr_t)get(8) | 1, words[0] = get(7);
  *(void **)mmap(0, 8, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = get(6);
  setvbuf(stdout, get(64), _IOFBF, 64);
  list = get(8), list->next = get(101), atexit(late);
  struct node *ring = get(102); ring->next = get(103), ring->next->next = ring, ring = 0;
  void *last = get(104);
  for (int i = 0; i < 200; i++) { void *scoped = get(105); last = i < 199 ? 0 : get(5); }
  free(realloc(realloc(get(4), 50), 2));
  return printf("%p %d", get(3), leave());
}"""


def test_just_the_lost_blocks_are_named_with_their_callers_in_each_tier(tmp_path):
    found = interpret_in_each_tier(tmp_path, PROGRAM)
    assert found.status == 3 and {each.position.line for each in found.leaks} == {6}
    words = re.compile(r"leak: (.*) allocated here \w+ unreachable at exit(.*); get was called from main at .*:(\d+):")
    assert [words.match(each.message).groups() for each in found.leaks] == [
        ("1 block (101 bytes)", "", "14"),
        ("1 block (102 bytes)", ", and with that 1 more", "15"),
        ("1 block (104 bytes)", "", "16"),
        ("200 blocks (21000 bytes)", "", "17"),
    ]


def test_a_leak_is_a_warning_and_fails_only_a_strict_run(tmp_path):
    source = write(tmp_path, "a.c", "#include <stdlib.h>\nint main(void) { char *p = malloc(4); }")
    lenient, strict = burnish_process("run", source), burnish_process("run", source, "--strict")
    assert (lenient.status, strict.status) == (0, 23)
    assert all(f"{source}:2:28: warning: leak: 1 block (4 bytes)" in each.stderr for each in (lenient, strict))


def test_a_run_that_is_cut_short_names_no_leak(tmp_path):
    source = "#include <stdlib.h>\nint main(int n) { malloc(4); while (n > 1); abort(); }"
    assert not interpret(tmp_path, source, strict=True).leaks
    assert not interpret(tmp_path, source, "spin", limits=api.Limits(fuel=99)).leaks
