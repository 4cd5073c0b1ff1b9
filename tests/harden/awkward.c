/* Correct code in which copies are easily made to differ, or effects to happen twice. It prints what it computes. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define VECTOR(type, lanes) type __attribute__((vector_size(sizeof(type) * lanes)))

static volatile int one = 1;

struct padded { char tag; long value; short tail; };
struct pair { double real; int count; };
struct bits { unsigned low : 3, middle : 17; };

APART struct padded make_padded(int tag) { struct padded p; p.tag = tag; p.value = tag * 3; p.tail = 7; return p; }
APART struct pair make_pair(int count) { struct pair p; if (count) p.real = 1.5; p.count = count; return p; }
APART long sum_padded(struct padded p) { return p.tag + p.value + p.tail; }
APART unsigned set_bits(int n) { struct bits b[4]; b[n].middle = 99; return b[n].middle; }
APART int maybe_set(int n) { int x; if (n > 5) x = n; return n > 5 ? x : -1; }
APART unsigned guarded_shift(unsigned x, unsigned n) { return n < 32 ? x << n : 0; }
APART int guarded_convert(double x) { return x < 100 ? (int)x : -1; }

static double nan_with(unsigned long long payload) {
  double x;
  payload |= 0x7ffull << 52 | 1ull << 51;
  memcpy(&x, &payload, sizeof x);
  return x;
}
APART void add_nans(double *out, const double *a, const double *b, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i] + b[i] * a[i];
}
APART int nan_signs(double a, double b) { return fabs(copysign(1, a + b)) + (signbit(a * b) || 1); }

typedef _BitInt(128) huge;
APART huge wide(huge a, int n) { while (n--) a = a * 1000003 + (a >> 70); return a / 7; }
APART long double extended(long double x, int n) { for (int i = 0; i < n; i++) x = x * 1.5L + i; return x; }
APART double complex rotate(double complex z, int n) { while (n--) z *= 0.6 + 0.8 * I; return z; }
APART int overflows(long a, long b) { long c; return __builtin_mul_overflow(a, b, &c) + __builtin_clzl(a); }

APART int vectors(int n) {
  VECTOR(char, 2) tiny = {1, 2};
  VECTOR(short, 4) small = {1, 2, 3, 4};
  VECTOR(int, 16) large = {1, 2, 3};
  float __attribute__((ext_vector_type(3))) odd = {1, 2, 3};
  static VECTOR(int, 16) kept;
  for (int i = 0; i < n; i++) {
    tiny += tiny; small ^= small << (short)(i & 3); large = large * 3 + (large > 10); odd = odd.zxy * 0.5f + odd;
    kept += large;
  }
  return tiny[n & 1] + small[n & 3] + kept[n & 1] + (int)odd.y;
}

APART double total(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  double sum = 0;
  while (count--) sum += va_arg(arguments, int) * va_arg(arguments, double);
  va_end(arguments);
  return sum;
}

static jmp_buf escape;
APART void leave(int n) { if (n > 40) longjmp(escape, n); }
APART int jumps(int a, int b) {
  volatile int rounds = 0;
  int product = a * b, n = setjmp(escape);
  if (n) return n + product + rounds;
  for (int i = product;; i += b) rounds++, leave(i);
}

APART int is_odd(unsigned n);
APART int is_even(unsigned n) { if (!n) return 1; __attribute__((musttail)) return is_odd(n - 1); }
APART int is_odd(unsigned n) { if (!n) return 0; __attribute__((musttail)) return is_even(n - 1); }

APART int interpret(const char *code) {
  static const void *const steps[] = {&&stop, &&add, &&twice};
  int value = 1;
  goto *steps[(int)*code];
add: value += 3; goto *steps[(int)*++code];
twice: value *= 2; goto *steps[(int)*++code];
stop: return value;
}

APART int assembly(int n) {
  __asm__ volatile("" : "+r"(n) : "i"(3) : "memory");
  __asm__ goto("" : "+r"(n) : : : never);
  return n + 1;
never: return n;
}

APART int variable_array(int n) {
  int squares[n], sum = 0;
  for (int i = 0; i < n; i++) squares[i] = i * i;
  while (n--) switch (squares[n] % 5) { case 0: case 1: sum++; break; case 4: sum += 10; break; default: sum = 0; }
  return sum;
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static volatile sig_atomic_t signals;
static void on_signal(int number) { signals += number == SIGUSR1; }

static atomic_int tickets;
static _Thread_local int own;
static long guarded;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *work(void *unused) {
  for (int i = 0; i < 20000; i++) {
    atomic_fetch_add(&tickets, 1), own++;
    pthread_mutex_lock(&lock), guarded += own, pthread_mutex_unlock(&lock);
  }
  return unused;
}

static int parsed, table[64], moved[64];
APART static void fill(int *to, int n) { for (int i = 0; i < n; i++) to[i] = i * 7 % 11; }

int main(void) {
  int n = one;
  printf("%ld %d %u %d\n", sum_padded(make_padded(n)), make_pair(n - 1).count, set_bits(n), maybe_set(n));
  printf("%u %d %d\n", guarded_shift(n, 40 * n), guarded_convert(1e300 * n), overflows(n << 20, (long)n << 50));
  double a[9], b[9], c[9];
  for (int i = 0; i < 9; i++) a[i] = nan_with(i + n), b[i] = -nan_with(100 + i);
  add_nans(c, a, b, 8 + n);
  printf("%d %d\n", !!isnan(c[8]), nan_signs(a[0], b[0]));
  printf("%ld %.6Lf %.6f %d\n", (long)wide(n, 3 * n), extended(n, 9 * n), creal(rotate(n, 5 * n)), vectors(6 * n));
  printf("%g %d %d\n", total(2, n, 2.0, 3, 4.0), jumps(n + 1, n + 2), is_even(3000001 * n));
  printf("%d %d %d\n", interpret("\1\2\2\1" + n - 1), assembly(n), variable_array(20 * n));
  int numbers[] = {5, n, 9, 3};
  qsort(numbers, 4, sizeof *numbers, compare);
  signal(SIGUSR1, on_signal), raise(SIGUSR1);
  sscanf("42", "%d", &parsed);
  fill(table, 64 * n), memmove(table + 1, table, 40 * n), memcpy(moved, table, 200 * n), memset(moved, 1, 8 * n);
  printf("%d %d %d %d %d\n", numbers[1], signals, parsed, moved[n], moved[9 * n]);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, 0);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
  printf("%d %ld\n", tickets, guarded);
}
