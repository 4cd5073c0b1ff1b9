"""The stride of replicated memory suits every object and every access of its group."""

import re

import pytest

from burnish import api
from tests.support.compile import run_program, write


def hardened_ir(tmp_path, source):
    file = write(tmp_path, "test.ll", f'target triple = "x86_64-unknown-linux-gnu"\n{source}')
    return api.harden(file, api.Hardening(memory=True), cflags=["-O0"]).ir


@pytest.mark.parametrize("name", ["str.1", ".str", "str.table"])
@pytest.mark.parametrize(("size", "align", "stride"), [(40, 1, 40), (2, 16, 16)])
def test_the_stride_suits_an_object_whatever_its_name(tmp_path, name, size, align, stride):
    source = f"""
        @small = internal constant [3 x i8] c"ab\\00", align 1
        @{name} = private unnamed_addr constant [{size} x i8] zeroinitializer, align {align}
        define i8 @subject(i1 noundef %c) {{
          %p = select i1 %c, ptr @small, ptr @{name}
          %v = load i8, ptr %p
          ret i8 %v
        }}"""
    assert re.search(r"getelementptr i8, ptr \S+, i64 (\d+)", hardened_ir(tmp_path, source))[1] == str(stride)


def test_an_address_that_the_program_found_aligned_is_aligned_in_each_copy(compile_c):
    source = """
        #include <stdint.h>
        typedef int Lanes __attribute__((vector_size(16)));
        static struct { char bytes[45]; } pool __attribute__((aligned(1)));
        int main(int count, char **words) {
          char *p = pool.bytes + count;
          while ((uintptr_t)p % 16) *p = count, p += count;
          *(Lanes *)p += count;
          return pool.bytes[count] != 1;
        }"""
    program, remarks = compile_c(source, "-O2", "-fharden-memory")
    assert "'pool' is replicated in memory" in remarks
    assert run_program(program).returncode == 0


def test_a_global_that_a_pragma_places_keeps_its_section(compile_c):
    source = """
        #pragma clang section bss="retained"
        static int table[8];
        int subject(int i) { return table[i & 7]++; }"""
    assembly, _ = compile_c(source, "-O2", "-fharden-memory", "-S")
    assert "retained" in assembly.read_text()
