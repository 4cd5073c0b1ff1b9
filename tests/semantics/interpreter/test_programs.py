"""Correct programs give the output of native runs."""

import pytest

from burnish import api
from burnish.errors import InputError
from burnish.ir.body_parser import BodyParser
from burnish.semantics.interpreter import program
from tests.support.compile import c_to_ir
from tests.support.running import assert_runs_as_native, interpret, interpret_in_each_tier

LANGUAGE = r"""
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct flags { unsigned a : 3; int b : 5; char c; long d; };
struct big { long x[5]; const char *name; };
struct small { char tag; int value; };
struct pair { double re, im; };
struct __attribute__((aligned(32))) wide { long x[4]; };
struct __attribute__((aligned(16))) padded { long x; };
typedef int quad __attribute__((vector_size(16)));

static struct small make_small(int v) { struct small s; s.tag = 'x'; s.value = v; return s; }
static long sum_big(struct big b) { b.x[0] += 100; return b.x[0] + b.x[4] + b.name[0]; }

static double total(const char *kinds, ...) {
  va_list ap, again;
  va_start(ap, kinds);
  va_copy(again, ap);
  double sum = va_arg(again, int);
  for (; *kinds; kinds++) switch (*kinds) {
    case 'i': sum += va_arg(ap, int); break;
    case 'd': sum += va_arg(ap, double); break;
    case 'L': sum += va_arg(ap, long double); break;
    case 's': sum += strlen(va_arg(ap, char *)); break;
    case 'w': sum += va_arg(ap, struct wide).x[1]; break;
    case 'a': sum += va_arg(ap, struct padded).x; break;
    case 'q': sum += va_arg(ap, __int128) >> 64; break;
    case 'p': sum += va_arg(ap, struct pair).im; break;
    default: sum += sum_big(va_arg(ap, struct big));
  }
  va_end(ap);
  return sum;
}

static jmp_buf outer;
static void dive(int n) { char room[8] = {n}; if (!room[0]) longjmp(outer, 7); dive(n - 1); }

static sigjmp_buf back;
static sigset_t set;
static void caught(int number) {
  sigprocmask(SIG_BLOCK, 0, &set), printf("%d ", sigismember(&set, number)), siglongjmp(back, 1);
}

static int reentered(void) {
  {
    int inner[1];
    if (sigsetjmp(back, 1)) return *inner = 4, sigprocmask(SIG_BLOCK, 0, &set), *inner + sigismember(&set, SIGINT);
  }
  sigfillset(&set), sigprocmask(SIG_BLOCK, &set, 0), signal(SIGABRT, caught), abort();
}

static int computed(int n) {
  static void *const places[] = {&&one, &&two};
  goto *places[n & 1];
one: return 10;
two: return 20;
}

static int tangled(int n) {
  int s = 0;
  if (n & 1) goto middle;
  while (n > 0) { s += n; middle: s ^= 5; n--; }
  return s;
}

static int started;
__attribute__((constructor)) static void before(void) { started = 3; }
__attribute__((destructor)) static void after(void) { puts("destructor"); }
static void leaving(void) { puts("atexit"); }
static struct node { struct node *next; int v; } ring[2] = {{&ring[1], 1}, {&ring[0], 2}};

int main(int argc, char **argv) {
  atexit(leaving);
  struct flags f, g;
  f.a = argc + 3; f.b = -argc; g = f;
  struct small s = make_small(argc), t = s;
  struct big b = {{1, 2, 3, 4, 5}, "big"};
  printf("%d %d %c %d %ld %ld %s %d\n", g.a, g.b, t.tag, t.value, sum_big(b), b.x[0], argv[1], started);
  printf("%g\n", total("idsLpbi", 1, 2.5, "abc", 4.0L, (struct pair){1, 8}, b, 9));
  printf("%g\n", total("iwi", 1, (struct wide){{2, 30, 400, 5000}}, 6));
  printf("%g\n", total("iaiiqiai", 1, (struct padded){20}, 3, 4, (__int128)500 << 64, 6, (struct padded){7000}, 8));
  setenv("A", "1", 1), setenv("B", "1", 1), printf("%d %d\n", reentered(), getenv("A") == getenv("B"));

  volatile int tries = 0;
  int landed = setjmp(outer);
  if (++tries < 3) dive(5);
  printf("%d %d %d %d %d\n", landed, tries, computed(argc), tangled(argc + 5), ring[0].next->next->v);

  for (int n = 1; n < 4; n++) { int v[n]; v[n - 1] = n; printf("%zu ", sizeof v + v[n - 1]); }
  char *raw = malloc(200), *aligned = (char *)(((uintptr_t)raw + 63) & ~(uintptr_t)63);
  *(long *)aligned = 42;
  int *p = &started, *q;
  for (size_t i = 0; i < sizeof p; i++) ((char *)&q)[i] = ((char *)&p)[i];
  printf("%ld %d %d\n", *(long *)aligned, *q, p == q);
  free(raw);

  union { float f; uint32_t u; } pun = {argc * 0.75f};
  unsigned __int128 wide = (unsigned __int128)argc << 100;
  quad v = {1, 2, 3, argc}; v = v * v + 1;
  _Atomic int counter = 1; counter += argc;
  int product, expected = 3;
  printf("%x %lx %d %d ", pun.u, (long)(wide / 7 >> 64), v[3], counter);
  printf("%d ", __builtin_mul_overflow(argc, 1 << 30, &product));
  printf("%d %d %d %d\n", -7 / argc, -7 % argc, -7 >> argc, __sync_bool_compare_and_swap(&expected, 3, 4));
  return 40 + argc;
}
"""


def test_the_language_runs_as_it_does_natively(tmp_path):
    found = assert_runs_as_native(tmp_path, LANGUAGE, "word")
    assert (found.ending, found.status, found.warnings) == ("terminates", 42, ())


def test_optimised_ir_runs_as_its_source_does(tmp_path):
    optimised = interpret_in_each_tier(tmp_path, c_to_ir(LANGUAGE, "-O3", "-fPIC"), "word", name="a.ll")
    assert (optimised.stdout, optimised.status) == (interpret(tmp_path, LANGUAGE, "word").stdout, 42), str(optimised)


RECURSION = """
#include <stdlib.h>
static int depth(int n) { return n ? 1 + depth(n - 1) : 0; }
static int left = 20000;
static int again(const void *a, const void *b) { int v[2] = {0}; if (left--) qsort(v, 2, 4, again); return 0; }
int main(void) { again(0, 0); return depth(150000) == 150000; }
"""


def test_deep_recursion_runs_also_through_the_library(tmp_path):
    assert interpret(tmp_path, RECURSION).status == 1


def test_endless_recursion_runs_out_of_stack(tmp_path):
    found = interpret(tmp_path, "int f(int n) { return f(n) + 1; }\nint main(void) { return f(0); }")
    assert (found.ending, found.status) == ("out of fuel", 124)
    assert [frame.function for frame in found.stack] == ["f", "main"] and found.stack[0].repeats > 100_000


@pytest.mark.parametrize(("limits", "word"), [(api.Limits(fuel=5000), "fuel"), (api.Limits(seconds=0.05), "time")])
def test_an_endless_loop_stops_at_either_limit(tmp_path, limits, word):
    found = interpret(tmp_path, "int main(void) {\n for (;;) {}\n}", limits=limits)
    assert (found.status, found.position.line) == (124, 2) and found.message.startswith(f"out of {word}")


def test_branches_may_nest_deeper_than_python_indents(tmp_path):
    nest = "".join(f"if (n > {level}) {{ s++; " for level in range(200)) + "}" * 200
    assert interpret(tmp_path, f"int main(void) {{ int n = 170, s = 0; {nest} return s; }}").status == 170


def test_phis_change_at_once(tmp_path):
    source = """define i32 @main() {
    entry: br label %loop
    loop:
      %a = phi i32 [1, %entry], [%b, %loop]
      %b = phi i32 [2, %entry], [%a, %loop]
      %n = phi i32 [0, %entry], [%m, %loop]
      %m = add i32 %n, 1
      switch i32 %m, label %loop [i32 4, label %done]
    done:
      %tens = mul i32 %a, 10
      %r = add i32 %tens, %b
      ret i32 %r
    }"""
    assert interpret_in_each_tier(tmp_path, source, name="a.ll").status == 21


def test_a_call_keeps_its_state_when_it_moves_to_compiled_code(tmp_path):
    source = r"""
    int printf(const char *, ...);
    struct big { long x[5]; };
    static long work(struct big b, int n, int depth) {
      long sum = depth ? work(b, n / 2, depth - 1) : 0, *first = b.x;
      for (int i = 0; i < n; i++) {
        int v[i + 1];
        for (int j = 0; j <= i; j++) v[j] = j * depth;
        *first += v[i / 2];
        sum += i % 3 && b.x[0] > 9 ? b.x[0] : -1;
      }
      return sum;
    }
    int main(void) { struct big b = {{1}}; long sum = work(b, 40, 3); printf("%ld %ld", sum, b.x[0]); }"""
    assert_runs_as_native(tmp_path, source)


def test_only_the_blocks_that_run_are_parsed_and_only_hot_functions_compiled(tmp_path, monkeypatch):
    source = "int hot(int n) { return n + 1; }\nint main(int n, char **v) { if (n > 5) { n *= 12345; }\n"
    source += "".join(f"n = hot(n) ^ {mask};" for mask in range(999)) + "return 0; }"
    texts, compiled = [], []
    parse, compile_function = BodyParser.parse, program.compile_function
    monkeypatch.setattr(BodyParser, "parse", lambda parser, text: texts.append(text) or parse(parser, text))
    monkeypatch.setattr(program, "compile_function", lambda *each: compiled.append(each[1]) or compile_function(*each))
    assert interpret(tmp_path, source).status == 0
    assert [function.name for function in compiled] == ["hot"] and texts and "12345" not in "".join(texts)


def test_padding_may_be_copied_through_characters(tmp_path):
    source = """
    #include <stdio.h>
    #include <string.h>
    struct S { char c; unsigned bit : 1; int i; };
    static char get(const char *from) { return *from; }
    static void put(unsigned char *to, unsigned char byte) { *to = byte; }
    static void send(unsigned char *to, int byte, FILE *file) { put(to, byte), putc(byte, file); }
    int main(int count, char **words) {
      struct S a, b;
      FILE *file = tmpfile();
      a.c = a.bit = 1; a.i = 4;
      for (unsigned i = 0; i < sizeof a; i++) send((unsigned char *)&b + i, get((char *)&a + i), file);
      a.i++, printf("%ld %d ", ftell(file), memcmp(&a, &b, sizeof a) > 0);
      memcpy(&a, &b, sizeof a), printf("%d ", memcmp(&a, &b, sizeof a));
      if (count > 1 && get((char *)&b + 1) & 2) return 1;
      printf("%d i8 noundef", b.i);
    }"""
    assert_runs_as_native(tmp_path, source)
    assert "depends on an uninitialised value" in interpret(tmp_path, source, "use").message


def test_a_store_to_a_member_sets_the_padding_and_no_other_member(tmp_path):
    source = """
    #include <stdlib.h>
    #include <string.h>
    struct key { char tag; struct { int id; char kind; } inner; void *owner; };
    struct text { int size; char flags, bytes[]; };
    int main(int count, char **words) {
      struct key *key = malloc(sizeof *key), cleared;
      struct text *text = malloc(sizeof *text);
      memset(&cleared, 0, sizeof cleared);
      key->inner.id = key->inner.kind = text->size = text->flags = 0, key->owner = 0;
      if (count > 1 && (*words[1] == 't' ? key->tag : text->bytes[0])) return 1;
      key->tag = 0;
      for (int i = 0; i < sizeof *key; i++) if (((char *)key)[i]) return 2;
      return memcmp(key, &cleared, sizeof *key);
    }"""
    assert interpret_in_each_tier(tmp_path, source).status == 0
    for word in ("tag", "bytes"):
        assert "depends on an uninitialised value" in interpret(tmp_path, source, word).message


def test_ir_may_not_compare_uninitialised_bytes_but_may_rely_on_the_preferred_alignment(tmp_path):
    source = """
    @table = global [32 x i8] zeroinitializer
    declare i32 @memcmp(ptr, ptr, i64)
    define i32 @main() {
      %pair = alloca i16
      %zero = load i8, ptr @table, align 16
      store i8 %zero, ptr %pair
      %order = call i32 @memcmp(ptr %pair, ptr %pair, i64 2)
      ret i32 %order
    }"""
    (tmp_path / "main.ll").write_text(source)
    assert "memcmp" in api.run(api.Sources([tmp_path / "main.ll"])).message


def test_what_bypasses_a_small_buffer_is_not_rounded_to_blocks(tmp_path):
    source = """
    #include <stdio.h>
    #include <unistd.h>
    int main(void) {
      static char buffer[128], text[300];
      for (int size = 127; size <= 128; size++) {
        FILE *file = tmpfile();
        setvbuf(file, buffer, _IOFBF, size), fwrite(text, 1, 300, file);
        printf("%ld ", lseek(fileno(file), 0, SEEK_CUR)), fclose(file);
      }
    }"""
    assert_runs_as_native(tmp_path, source)


def test_a_computed_goto_may_add_a_difference_of_labels_or_use_an_integer(tmp_path):
    source = """
    #include <stdio.h>
    int main(int count, char **words) {
      static const int offsets[] = {&&first - &&second, 0, &&third - &&second};
      int at = 0;
      goto *(&&second + offsets[at]);
      second: puts("second"); goto *(&&second + offsets[++at]);
      first: puts("first"); goto *(&&second + offsets[++at]);
      third: puts("third"); long address = (long)&&last; goto *(void *)address;
      last: puts("last");
    }"""
    assert not assert_runs_as_native(tmp_path, source).warnings


def test_a_constructor_gets_the_arguments_of_main(tmp_path):
    source = """
    #include <stdio.h>
    __attribute__((constructor)) static void first(int count, char **words, char **all) { puts(words[count - 1]); }
    int main(void) {}"""
    assert_runs_as_native(tmp_path, source, "word")


def test_a_function_that_only_the_loader_would_call_is_not_left_out(tmp_path):
    source = 'void f(void) {} __attribute__((section(".init_array"))) void (*first)(void) = f; int main(void) {}'
    with pytest.raises(InputError, match=r"the section \.init_array"):
        interpret(tmp_path, source)
