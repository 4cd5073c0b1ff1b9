"""`burnish run` as a user runs it."""

from tests.support.cli import burnish_process
from tests.support.compile import write

ECHO = r"""#include <stdio.h>
int twice(int);
int main(int argc, char **argv) {
  int n;
  scanf("%d", &n);
  printf("%s %d\n", argv[1], twice(n));
  return 12 / n;
}"""


def echo(folder, stdin, *options):
    write(folder, "main.c", ECHO)
    write(folder, "twice.c", "int twice(int n) { return FACTOR * n; }")
    words = ["main.c", "twice.c", "--cflags", "-DFACTOR=2", *options, "--", "--word"]
    return burnish_process("run", *words, cwd=folder, stdin=stdin)


def test_it_links_the_files_and_exits_as_the_program_does(tmp_path):
    result = echo(tmp_path, "4")
    assert (result.status, result.stdout, result.stderr) == (3, "--word 8\n", "")


def test_undefined_behaviour_is_reported_after_the_output_so_far(tmp_path):
    result = echo(tmp_path, "0")
    assert (result.status, result.stdout) == (70, "--word 0\n")
    assert result.stderr == "main.c:7:13: error: undefined behaviour: division by zero\n  in main at main.c:7:13\n"


def test_json_holds_the_trace_and_the_output(tmp_path):
    *events, last = echo(tmp_path, "4", "--json", "--trace").records
    assert [(event["kind"], event["line"]) for event in events] == [("event", 5), ("event", 6)]
    assert events[1]["message"].endswith(", 8) = 9")
    assert (last["ending"], last["status"], last["stdout"], last["function"]) == ("terminates", 3, "--word 8\n", "main")


def test_exploring_finds_the_other_choices_and_a_seed_repeats_one(tmp_path):
    body = "%x = freeze i2 poison\n %y = zext i2 %x to i32\n %d = sub i32 3, %y\n %q = udiv i32 6, %d\n ret i32 %q"
    file = write(tmp_path, "a.ll", f"define i32 @main() {{\n{body}\n}}")
    result = burnish_process("run", file, "--explore", 40, "--json")
    seeds = {record["status"]: record["seed"] for record in result.records}
    assert (result.status, sorted(seeds), seeds[2]) == (70, [2, 3, 6, 70], None)
    assert burnish_process("run", file, "--seed", seeds[6]).status == 6


def test_a_program_without_main_is_bad_input(tmp_path):
    result = burnish_process("run", write(tmp_path, "a.c", "int f(void) { return 1; }"))
    assert result.status == 2 and "no function 'main'" in result.stderr
