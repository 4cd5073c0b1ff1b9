"""What goes through the model and the printer is read by LLVM as what went in."""

import pickle

import pytest

from burnish.ir.parser import parse_module
from burnish.ir.types import FLOAT, I8, ArrayType, IntType
from burnish.ir.values import const_int, parse_float
from tests.support.compile import c_to_ir, clang, ir_to_module
from tests.support.round_trip import normal_form, through_the_model

C = r"""
#include <stdarg.h>
struct __attribute__((packed)) Tight { char tag; int word; } tight = {1, 2};
struct Wide { long a[5]; };
long distance = (long)&tight + 4;
_Thread_local int mine;
const char *const words[] = {"one, !dbg !1", "two\n\\"};
int other(int) __attribute__((alias("jumps")));
typedef float Four __attribute__((vector_size(16)));
void sink(void *, ...); void take(struct Wide);
int jumps(int x) {
  static void *table[] = {&&first, &&second};
  switch (x) { case 1: sink(0); break; case 7: sink(&mine); case 9: return 3; }
  goto *table[x & 1];
first: sink(table); return 1;
second: asm goto("jmp %l0" :::: first); asm volatile("nop # {\"x\"}, !a !1 %0" : "+r"(x)); return x;
}
long atomics(long *p, long expected) {
  __atomic_fetch_nand(p, 1, __ATOMIC_SEQ_CST); __atomic_compare_exchange_n(p, &expected, 3, 1, 2, 2);
  __atomic_thread_fence(5); __atomic_signal_fence(5); __atomic_store_n(p, expected, 3);
  return __atomic_load_n(p, 2) + *(volatile long *)p;
}
Four floats(Four a, Four b, int i, long double q, _Float16 h, __float128 w, unsigned _BitInt(77) odd) {
  a[i] = -b[0] + (float)(q * 1.5L) + (float)(h * (_Float16)2) + (float)(w / 3) + odd + __builtin_nansf("7");
  int sized[i]; sink(__builtin_assume_aligned(sized, 16), words[i]);
  return __builtin_shufflevector(a, b, 0, 5, -1, 2);
}
int variadic(int n, ...) {
  va_list list; va_start(list, n); int r = va_arg(list, int); va_end(list); take((struct Wide){{r}}); return r;
}
int again(int n) { __attribute__((musttail)) return jumps(n); }
void gather(float *restrict to, float **from, int n) { for (int i = 0; i < n; i++) to[i] += *from[i]; }
int 名前(int é) { return é + 1; }
"""

CXX = """
struct Shape { virtual ~Shape(); virtual int area(); };
void use(Shape *); void quiet() noexcept;
template <class T> inline T twice(T x) { static T calls; calls += x; return calls + x; }
int guarded(Shape s) {
  try { use(&s); } catch (int e) { return twice(e); } catch (...) { quiet(); }
  Shape t; use(&t); return 0;
}
"""


@pytest.mark.parametrize(
    "flags",
    ["-O0", "-O0 -g", "-O2 -g", "-O3 -ffast-math -march=x86-64-v4 -fdiscard-value-names", "-O1 -frounding-math"],
)
def test_all_that_clang_emits_for_c_survives(flags):
    text = normal_form(c_to_ir(C, "--target=x86_64-linux-gnu", *flags.split()))
    assert through_the_model(text) == text


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "x86_64-windows-msvc", "aarch64-linux-gnu"])
def test_exceptions_survive(target):
    text = normal_form(clang(f"--target={target}", "-O1", "-g", "-S", "-emit-llvm", "-o-", "-xc++", "-", stdin=CXX))
    assert through_the_model(text) == text


def test_scalable_vectors_survive():
    source = "void add(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }"
    text = normal_form(c_to_ir(source, "--target=aarch64-linux-gnu", "-march=armv8-a+sve", "-O3"))
    assert "vscale" in text
    assert through_the_model(text) == text


def test_a_function_that_was_only_read_prints_as_its_text():
    module = parse_module(c_to_ir(C, "--target=x86_64-linux-gnu", "-O2", "-Xclang", "-emit-llvm-uselists"))
    function = module.functions["atomics"]
    assert function.blocks
    assert "uselistorder" in function.text
    assert function.text in str(module)


def test_a_block_address_follows_its_block_to_a_new_number():
    module = ir_to_module("""
        @table = constant ptr blockaddress(@f, %3)
        define i32 @f(i32 %0) {
          %2 = add i32 %0, 1
          indirectbr ptr blockaddress(@f, %3), [label %3]
        3:
          ret i32 %0
        }""")
    del module.functions["f"].edit().entry.instructions[0]
    assert normal_form(str(module)).count("blockaddress(@f, %2)") == 2


def test_a_signalling_nan_keeps_its_bits():
    assert parse_float(FLOAT, "0x7FF0000020000000").bits == 0x7F800001
    assert str(parse_float(FLOAT, "0x7FF0000020000000")) == "0x7FF0000020000000"


def test_types_and_constants_keep_their_identity_through_pickling():
    for value in (ArrayType(3, IntType(7)), const_int(I8, -1)):
        assert pickle.loads(pickle.dumps(value)) is value
