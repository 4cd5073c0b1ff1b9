"""Jumps to the wrong place, calls that carry copies, and how a fault's place is named in small firmware."""

import platform
import re

import pytest

from burnish.toolchain.bundle import RUNTIME
from tests.support.compile import build, run_program

#: The assembly stands for a flip in the program counter or in a return address, if the argument says so.
JUMPS = r"""
    #include <stdio.h>
    #include <stdlib.h>
    int chosen, a, b;
    volatile int armed;
    #define JUMP(number, label) __asm__ volatile("cmpl $" #number ", chosen(%%rip); je " #label ::: "memory")
    #define LABEL(label) __asm__ volatile(#label ":" ::: "memory")
    __attribute__((naked)) void wrong_return(void) {
      __asm__("cmpl $3, chosen(%rip); jne 1f; leaq returned(%rip), %rax; movq %rax, (%rsp); 1: ret");
    }
    __attribute__((noinline)) void subject(void) {
      JUMP(1, stored); b += 7; LABEL(stored);
      wrong_return(); a++; LABEL(returned);
      if (armed) { LABEL(firing); puts("fire"); } else { JUMP(2, firing); puts("safe"); }
    }
    int main(int count, char **words) { chosen = atoi(words[1]), subject(), printf("%d %d", a, b); }"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the jumps are x86-64's")
def test_a_jump_past_a_store_or_into_another_branch_or_a_wrong_return_is_detected(compile_c):
    def outcomes(*flags):
        program, _ = compile_c(JUMPS, "-O1", "-fharden=detect", *flags)
        return [(run := run_program(program, case)).stdout or run.stderr[:23] for case in range(4)]

    assert outcomes() == ["safe\n1 7", "safe\n1 0", "fire\n1 7", "safe\n0 7"]
    assert outcomes("-fharden-control-flow") == ["safe\n1 7", *["burnish: fault detected"] * 3]


def test_a_call_in_sight_carries_copies_and_has_no_check(compile_c):
    source = """
        __attribute__((noinline)) static int triple(int x) { return x * 333; }
        int subject(int x) { return triple(triple(x)) + 1; }"""
    assembly, _ = compile_c(source, "-O2", "-S", "-ffreestanding", "--target=x86_64-linux-musl", "-fharden=detect")
    bodies = dict(re.findall(r"(?ms)^(\w+):(.*?)^\.Lfunc_end", assembly.read_text()))
    assert re.findall(r"imull\t\$333, (%\w+)", bodies["triple"]) in (["%edi", "%esi"], ["%esi", "%edi"])
    assert "cmp" not in bodies["triple"]
    assert re.findall(r"\t(call|cmp)", bodies["subject"])[:3] == ["call", "call", "cmp"]


def test_small_firmware_has_no_text_for_places(compile_c):
    source = "int subject(int *cells, int n) { int sum = 0; while (n--) sum += cells[n]; return sum; }"
    flags = ["-S", "-ffreestanding", "--target=thumbv7m-none-eabi", "-fharden=correct"]
    assert "subject, in the loop at" in compile_c(source, "-O1", *flags)[0].read_text()
    assert "subject, " not in re.sub(r"\.(size|type).*", "", compile_c(source, "-Os", *flags)[0].read_text())


def test_a_numbered_place_lies_within_the_call(tmp_path):
    source = f"""#include "{RUNTIME}/harden.c"
        int puts(const char *);
        int main(void) {{ puts(__burnish_place((void *)0x8001a0f)); return 0; }}"""
    assert run_program(build(tmp_path, source, "-ffreestanding")).stdout == "0x0000000008001a0c\n"
