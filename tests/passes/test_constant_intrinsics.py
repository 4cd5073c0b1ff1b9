"""`__builtin_constant_p` and `__builtin_object_size` give the same in a changed function as in clang's."""

from burnish import api
from tests.support.compile import build, run_program, write

_COUNT = "int count = 0; for (unsigned x = n; x; x &= x - 1) count++;"
_BODIES = {
    "bounded": "return count + 100 * __builtin_constant_p(count <= 32);",
    "forbidden": "if (__builtin_constant_p(count > 32)) error(); return count;",
    "nested": "long bytes = size(&a[n]); return count + 100 * __builtin_constant_p(bytes);",
    "joined": "int x = n; if (!__builtin_constant_p(n)) x = 3, *a = 1; return count + 100 * __builtin_constant_p(x);",
    "global": "return count + size(n & 1 ? small : large);",
}
_HEAD = """int printf(const char *, ...); [[gnu::error("reached")]] void error(void);
char small[40], large[50];
static inline long size(void *p) { return __builtin_object_size(p, 0); }
"""
_KERNELS = _HEAD + "".join(f"[[gnu::noinline]] long {k}(int n, char *a) {{ {_COUNT} {v} }}" for k, v in _BODIES.items())
_CALLS = "".join(f'printf("%ld ", {name}(n, *words));' for name in _BODIES)


def test_the_program_prints_clang_s_answers(tmp_path):
    text = _KERNELS + f"int main(int n, char **words) {{ {_CALLS} }}"
    result = api.cc(["-O2", write(tmp_path, "a.c", text), "-o", tmp_path / "ours"])
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, text, "-O2")).stdout
    assert not result.faults
    assert {each.function for each in result.remarks if each.applied} == _BODIES.keys()


def test_an_answer_that_is_left_to_the_linker_keeps_clang_s_code(tmp_path):
    result = api.cc(["-O2", "-flto=thin", "-c", write(tmp_path, "a.c", _KERNELS), "-o", tmp_path / "a.o"])
    assert {each.function for each in result.remarks if "__builtin" in each.message} == _BODIES.keys()
