"""A flip in any one copy, at any moment, is caught or corrected; so is one in replicated memory."""

import itertools
import re
import signal

import pytest

from burnish import api
from burnish.ir.redundancy import barrier_input
from burnish.ir.types import I32
from tests.support.compile import build, run_program

SUBJECT = """
    int outside(int);
    int subject(int *cells, int count) {
      int state = 1;
      for (int i = 0; i < count; i++) {
        state = state * 5 + cells[state & 3];
        if (state & 4) cells[i & 3] = state; else state ^= outside(state);
      }
      return state;
    }"""
#: Flips a bit in each execution in turn, in a child process, and prints a letter for what came of it.
HARNESS = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static int executions, chosen = -1, seen;
    int subject(int *, int);
    int upset(int value) {
      if (executions > 9999) _exit('H');
      return executions++ == chosen ? value ^ 1 << chosen % 3 : value;
    }
    int outside(int value) { seen = seen * 31 + value; return 9; }
    void __burnish_fault(const char *place) { _exit('d'); }
    static int digest(void) {
      int cells[8] = {3, 1, 4, 1}, sum = (executions = seen = 0, subject(cells, 6));
      for (int i = 0; i < 8; i++) sum = sum * 31 + cells[i];
      return sum ^ seen;
    }
    int main(void) {
      int right = digest(), total = executions, status;
      for (chosen = 0; chosen < total; chosen++) {
        if (!fork()) _exit(digest() == right ? 'r' : 'W');
        wait(&status), putchar(WIFEXITED(status) ? WEXITSTATUS(status) : 'C'), fflush(stdout);
      }
    }"""


def is_copy(instruction):
    """Of an integer. The result of a call has none until it reaches its barriers."""
    is_computed = instruction.opcode in ("add", "mul", "and", "xor", "load", "shl")
    return instruction.type is I32 and (is_computed or barrier_input(instruction) is not None)


@pytest.mark.parametrize(("policy", "outcomes"), [("detect", {"d", "r"}), ("correct", {"r"})])
def test_no_single_flip_goes_unseen(faulty, policy, outcomes):
    letters = faulty(SUBJECT, api.Hardening(policy), HARNESS, is_copy)().stdout
    assert len(letters) > 50
    assert set(letters) == outcomes


def test_a_switch_that_goes_the_wrong_way_is_detected(faulty):
    source = """
        void one(void), two(void), other(void);
        void subject(int x) {
          switch (x * 9) { case 9: one(); break; case 18: case 27: two(); break; default: other(); }
        }"""
    harness = """
        #include <stdlib.h>
        int runs, wrong;
        int upset(int value) { return runs++ ? value : wrong * 9; }
        void subject(int);
        void one(void) { exit(1); }
        void two(void) { exit(3); }
        void other(void) { exit(8); }
        int main(int count, char **words) { wrong = atoi(words[2]), subject(atoi(words[1])); }"""
    run = faulty(source, api.Hardening("detect"), harness, lambda item: item.opcode == "mul", "-O0")
    for value, wrong in itertools.product([1, 3, 8], repeat=2):
        assert run(value, wrong).returncode == (value if wrong == value else -signal.SIGABRT)


def test_a_flipped_condition_is_outvoted_and_counted(faulty):
    source = "void yes(void), no(void); void subject(int x) { if (x < 5) yes(); else no(); }"
    harness = """
        #include <stdio.h>
        #include <stdlib.h>
        extern unsigned long __burnish_corrected;
        static int chosen, runs;
        unsigned char upset(unsigned char truth) { return (truth & 1) ^ (runs++ == chosen); }
        void subject(int);
        void yes(void) { printf("yes"); }
        void no(void) { printf("no"); }
        int main(int count, char **words) {
          chosen = atoi(words[2]), subject(atoi(words[1])), printf(" %lu", __burnish_corrected);
        }"""
    run = faulty(source, api.Hardening("correct"), harness, lambda item: item.opcode == "icmp")
    for x, answer in [(4, "yes"), (5, "no")]:
        assert [run(x, copy).stdout for copy in range(3)] == [f"{answer} 1", f"{answer} 1", f"{answer} 0"]


#: Vectors stay in their registers across the votes on an address, on a truth value and on values of other types.
BYSTANDERS = """
    #include <stdio.h>
    #define VECTOR(type, lanes) type __attribute__((vector_size(sizeof(type) * lanes)))
    #define SUBJECT(name, type) \\
      __attribute__((noinline)) void name(type *out, int count) { \\
        VECTOR(int, 8) bystander = {1, 2, 3, 4, 5, 6, 7, 8}; \\
        type x = out[0]; \\
        for (int i = 0; i < count; i++) out[i & 1] = x = x * x + 1, bystander = bystander * bystander + 1; \\
        printf("%x %x %x\\n", bystander[0], bystander[7], ((unsigned char *)out)[2 * sizeof x - 1]); \\
      }
    SUBJECT(words, long) SUBJECT(numbers, double) SUBJECT(vectors, VECTOR(int, 4)) SUBJECT(wide, VECTOR(int, 16))
    int main(int count, char **arguments) {
      static VECTOR(int, 16) room[8];
      words((void *)room, 8 + count), numbers((void *)&room[2], 8 + count);
      vectors((void *)&room[4], 8 + count), wide(&room[6], 8 + count);
    }"""


def with_every_check_firing(ir):
    """Swaps the ways of each branch that expects no fault."""
    weights = "|".join(re.findall(r'^(!\d+) = !\{!"branch_weights".* 1048576\b', ir, re.MULTILINE))
    swapped, count = re.subn(rf"(label \S+), (label \S+)(, !prof (?:{weights})\b)", r"\2, \1\3", ir)
    assert count
    return swapped


@pytest.mark.parametrize("processor", ["x86-64", "native"])
def test_a_vote_disturbs_no_other_value(compile_c, tmp_path, processor):
    ir, _ = compile_c(BYSTANDERS, "-O1", f"-march={processor}", "-fharden=correct", "-S", "-emit-llvm")
    firing = with_every_check_firing(ir.read_text())
    voting = build(tmp_path, firing, "-O1", "-Xclang", "-disable-llvm-passes", name="voting", suffix=".ll")
    assert run_program(voting).stdout == run_program(build(tmp_path, BYSTANDERS)).stdout


def test_the_same_flips_corrupt_the_plain_function(faulty):
    assert "W" in faulty(SUBJECT, api.Hardening("none"), HARNESS, is_copy)().stdout
