"""Memory that changes between the copies of a load, or between the writes to an object's copies, is no fault."""

import re

import pytest

from burnish import api
from burnish.ir.redundancy import COPIED_LOAD
from burnish.ir.types import I64
from tests.support.compile import run_program, write

THREADS = "#include <pthread.h>\nvoid finish(pthread_t thread) { pthread_join(thread, 0); }\n"
READER = THREADS + "long subject(long *counts, long i) { return counts[i] + 1; }"
POLICIES = ["detect", "correct", "copies(2) retry(2)", "copies(3) vote(bitwise)", "staged(2,1) handler(puts)"]


def is_copied_load(instruction):
    return COPIED_LOAD in instruction.metadata and instruction.type is I64


@pytest.mark.parametrize("policy", POLICIES)
def test_a_write_after_every_read_is_no_fault(faulty, policy):
    """The hook stands for another thread. The result must be a value that the memory has held."""
    harness = """
        long subject(long *, long), counts[2] = {0, 3};
        long upset(long read) { counts[1] *= 3; return read; }
        int main(void) { long read = subject(counts, 1) - 1; return 243 % read; }"""
    run = faulty(READER, api.Hardening(policy), harness, lambda item: item.opcode == "load" and item.type is I64)
    assert run().returncode == 0


@pytest.mark.parametrize("victim", [1, 2])
def test_a_flip_in_a_load_that_may_race_is_still_caught(faulty, victim):
    harness = f"""
        long subject(long *, long), counts[2] = {{0, 41}}, reads;
        long upset(long read) {{ return ++reads == {victim} ? read ^ 64 : read; }}
        int main(void) {{ return subject(counts, 1); }}"""
    assert faulty(READER, api.Hardening("detect"), harness, is_copied_load)().returncode == 42


def test_a_flip_in_the_address_of_such_a_load_stops_the_program(faulty):
    harness = """
        long subject(long *, long), counts[2] = {7, 41}, addresses;
        long *upset(long *address) { return addresses++ ? address : address - 1; }
        int main(void) { return subject(counts, 1); }"""
    run = faulty(READER, api.Hardening("detect"), harness, lambda item: item.opcode == "getelementptr")
    assert "fault detected in subject" in run().stderr


@pytest.mark.parametrize(
    ("body", "level", "type"),
    [("stats.calls++, stats.bytes += 64", "-O2", "Pair"), ("other = *(c ? &stats.calls : &other)", "-O0", "long")],
    ids=["vectorised", "one of two"],
)
def test_a_global_read_by_name_may_race_in_any_file(faulty, body, level, type):
    source = f"struct {{ long calls, bytes; }} stats; long other; void subject(int c) {{ {body}; }}"
    harness = f"""
        typedef long Pair __attribute__((vector_size(16)));
        extern long stats[2]; void subject(int);
        {type} upset({type} read) {{ stats[0]++; return read; }}
        int main(void) {{ subject(1); }}"""

    def is_chosen(item):
        return item.opcode == "load" and item.type.scalar is I64

    assert faulty(source, api.Hardening("detect"), harness, is_chosen, level)().returncode == 0


def test_a_walk_over_a_global_array_in_a_sequential_file_has_no_extra_check(tmp_path):
    source = "long table[64]; long subject(long i) { return table[i] + 1; }"
    assert api.harden(write(tmp_path, "test.c", source), cflags=["-O2"]).ir.count("load volatile i64") == 2


@pytest.mark.parametrize(
    "flag", ["-fburnish-profile-generate", "-fprofile-instr-generate", "-fsanitize-coverage=inline-8bit-counters"]
)
def test_the_counters_of_instrumentation_are_read_once(compile_c, flag):
    source = """
        static unsigned twice(unsigned x) { return x * 2 + 1; }
        static unsigned mix(unsigned x) { return twice(x) ^ x >> 3; }
        unsigned subject(unsigned x) { return x & 1 ? mix(x) : x / 3; }"""
    ir, _ = compile_c(source, "-O2", "-fharden-memory", "-S", "-emit-llvm", flag)
    body = re.search(r"define [^\n]*@subject.*?\n}", ir.read_text(), re.DOTALL)[0]
    assert " = load " in body
    assert COPIED_LOAD not in body


def replicated(remarks):
    return {match[1] for remark in remarks if (match := re.match(r"'(\w+)' is replicated in memory", remark))}


def test_only_what_no_other_thread_sees_written_is_replicated(compile_c):
    source = """
        #include <pthread.h>
        static int shared[8], mains[8];
        static const int fixed[8] = {3, 1, 4, 1, 5, 9, 2, 6};
        __attribute__((noinline)) static void note(long i) { shared[i] += fixed[i]; }
        static void *work(void *p) { note((long)p); return 0; }
        int main(int count, char **words) {
          pthread_t thread;
          pthread_create(&thread, 0, work, (void *)(long)count);
          mains[count]++;
          pthread_join(thread, 0);
          return shared[1] + mains[1];
        }"""
    program, remarks = compile_c(source, "-O2", "-fharden-memory")
    assert replicated(remarks) == {"mains", "fixed"}
    assert run_program(program).returncode == 2


def test_a_handler_may_jump_out_of_the_middle_of_an_update(compile_c):
    """The copy faults half way, so the handler leaves while only part of the first copy is written."""
    source = """
        #include <setjmp.h>
        #include <signal.h>
        #include <string.h>
        #include <sys/mman.h>
        static sigjmp_buf out;
        static char kept[1 << 20];
        static void leave(int number) { siglongjmp(out, 1); }
        int main(int count, char **words) {
          char *pages = mmap(0, sizeof kept, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          memset(pages, 1, sizeof kept);
          mprotect(pages + sizeof kept / 2, 1, PROT_NONE);
          signal(SIGSEGV, leave);
          if (!sigsetjmp(out, 1)) memcpy(kept, pages, sizeof kept - count);
          int any = 0;
          for (int i = 0; i < sizeof kept; i++) any |= kept[i];
          return any;
        }"""
    program, _ = compile_c(source, "-O2", "-fharden-memory")
    assert run_program(program).returncode == 1


def test_pthread_on_the_command_line_speaks_for_a_file_that_shows_no_threads(compile_c):
    source = "static long calls; long note(void) { return ++calls; }"
    assert replicated(compile_c(source, "-O2", "-c", "-fharden-memory")[1]) == {"calls"}
    assert replicated(compile_c(source, "-O2", "-c", "-fharden-memory", "-pthread")[1]) == set()
