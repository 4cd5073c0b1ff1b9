"""Memory that changes between the copies of a load, or between the writes to an object's copies, is no fault."""

import re
from pathlib import Path

import pytest

from burnish import api
from burnish.ir.redundancy import COPIED_LOAD
from burnish.ir.types import I32, I64, VectorType
from tests.support.compile import run_program, write

READER = "long subject(long *counts, long i) { return counts[i] + 1; }"
POLICIES = ["detect", "correct", "copies(2) retry(2)", "copies(3) vote(bitwise)", "staged(2,1) handler(puts)"]
POLICIES += ["staged(2,1)", "staged(2,2)", "staged(4,1)"]


def is_copied_load(instruction):
    return COPIED_LOAD in instruction.metadata and instruction.type is I64


@pytest.mark.parametrize(
    "hardening", [*map(api.Hardening, POLICIES), api.Hardening(budget=1e-25)], ids=[*POLICIES, "budget"]
)
def test_a_write_after_every_read_is_no_fault(faulty, hardening):
    """The hook stands for another file's thread. No mix of the bits of these values is one of them."""
    harness = """
        extern unsigned long __burnish_corrected;
        long subject(long *, long), counts[2] = {0, 16}, reads;
        long upset(long read) { counts[1] *= 2; return reads++, read; }
        int main(void) {
          long read = subject(counts, 1) - 1;
          return !reads || __builtin_popcountl(read) != 1 || read < 16 || __burnish_corrected;
        }"""
    run = faulty(READER, hardening, harness, lambda item: item.opcode == "load" and item.type is I64)
    assert run().returncode == 0


@pytest.mark.parametrize("victim", [1, 2, 3])
def test_a_staged_voter_still_outvotes_a_flip_in_a_load_that_may_race(faulty, victim):
    harness = f"""
        long subject(long *, long), counts[2] = {{0, 41}}, reads;
        long upset(long read) {{ return ++reads == {victim} ? read ^ 64 : read; }}
        int main(void) {{ return subject(counts, 1); }}"""
    assert faulty(READER, api.Hardening("staged(2,2)"), harness, is_copied_load)().returncode == 42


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


@pytest.mark.parametrize(
    ("policy", "body"),
    [
        ("detect", "out[i] = mine[i] ? shared[i] + 1 : 0;"),
        ("copies(2) retry(2)", "out[i] = given[2 * i];"),
    ],
    ids=["a moved load", "a load with gaps"],
)
def test_elements_that_only_the_vectoriser_reads_may_be_another_threads(faulty, policy, body):
    source = f"""
        int shared[200], mine[64], out[64];
        void subject(int *restrict given) {{ for (int i = 0; i < 64; i++) {body} }}"""
    harness = """
        typedef int Lanes __attribute__((vector_size(%d)));
        extern int shared[200]; void subject(int *);
        Lanes upset(Lanes read) { for (int i = 1; i < 200; i += 2) shared[i]++; return read; }
        int main(void) { subject(shared); }"""
    lanes = 8 if "given" in body else 4

    def is_chosen(item):
        return item.opcode == "load" and item.type is VectorType(lanes, I32)

    assert faulty(source, api.Hardening(policy), harness % (4 * lanes), is_chosen, "-O2")().returncode == 0


def test_a_load_through_restrict_has_no_extra_check(tmp_path):
    source = READER.replace("*counts", "*restrict counts")
    assert api.harden(write(tmp_path, "test.c", source), cflags=["-O2"]).ir.count("load volatile i64") == 2


def test_nor_has_a_load_in_a_linked_program_of_what_nothing_else_writes(compile_c, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = f"__attribute__((noinline)) {READER} long counts[2]; int main(int n) {{ return subject(counts, n); }}"
    program, _ = compile_c(source, "-O2", "-fharden-memory", "-save-temps")
    assert Path(f"{program}.hardened.ll").read_text().count("load volatile i64") == 2


@pytest.mark.parametrize("flags", ["", "-fharden-memory"])
def test_threads_may_race_on_the_counters_of_a_profile(compile_c, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    source = """
        #include <pthread.h>
        static unsigned twice(unsigned x) { return x * 2 + 1; }
        __attribute__((noinline)) static unsigned mix(unsigned x) { return x & 4 ? twice(x) ^ x >> 3 : x * x + 5; }
        static void *work(void *p) {
          unsigned x = 5;
          for (int i = 0; i < 5000000; i++) x = mix(x);
          return (void *)(long)x;
        }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0), work(0), pthread_join(thread, 0); }"""
    program, _ = compile_c(source, "-O2", "-fharden=detect", "-fburnish-profile-generate", *flags.split())
    assert run_program(program).returncode == 0


def test_copies_of_memory_need_no_c_library(compile_c):
    source = """
        static int table[8];
        void __burnish_fault(const char *place) { __builtin_trap(); }
        void _start(void) { table[table[1]]++; __asm__ volatile("syscall" :: "a"(60), "D"(table[0] + 6)); }"""
    program, _ = compile_c(source, "-O2", "-fharden-memory", "-nostdlib", "-static")
    assert run_program(program).returncode == 7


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
    assert replicated(remarks) == {"mains"}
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
