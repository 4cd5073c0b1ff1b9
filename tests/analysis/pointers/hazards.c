/* Ways in which a pointer can travel unseen. Each function ends in dereferences that a run then observes. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TARGETS static int a, b, c; (void)c

static void swap_bytes(char *x, char *y, size_t n) {
  while (n--) { char t = *x; *x++ = *y; *y++ = t; }
}
static void bytewise(void) {
  TARGETS; int *p = &a, *q = &b;
  swap_bytes((char *)&p, (char *)&q, sizeof p);
  *p = *q = 1;
}

static void integers(int zero) {
  TARGETS;
  union { int *pointer; uintptr_t bits; } pun = {&a};
  pun.bits ^= zero; *pun.pointer = 1;
  uintptr_t distance = (uintptr_t)&b - (uintptr_t)&a;
  *(int *)((uintptr_t)&a + distance) = 1;
  uint32_t low = (uintptr_t)&c, high = (uintptr_t)&c >> 32;
  *(int *)((uint64_t)high << 32 | low) = 1;
}

static jmp_buf place;
static int *jumped;
static void leap(int *p) { jumped = p; longjmp(place, 1); }
static void long_jump(void) {
  TARGETS; jumped = &a;
  if (!setjmp(place)) { leap(&b); jumped = &c; }
  *jumped = 1;
}

static void *builtin_place[5];
__attribute__((noinline)) static void builtin_leap(int *p) { jumped = p; __builtin_longjmp(builtin_place, 1); }
static void builtin_jump(void) {
  TARGETS; jumped = &a;
  if (!__builtin_setjmp(builtin_place)) { builtin_leap(&b); jumped = &c; }
  *jumped = 1;
}

static int *volatile signalled;
static int from_handler;
static void handler(int number) { signalled = &from_handler; }
static void signals(void) {
  TARGETS; signal(SIGUSR1, handler);
  signalled = &a; raise(SIGUSR1); *signalled = 1;
}

static int *shared, from_thread;
static void *thread(void *slot) { shared = *(int **)slot = &from_thread; return slot; }
static void threads(void) {
  TARGETS; pthread_t id; int *local = &a; void *result;
  shared = &b;
  pthread_create(&id, NULL, thread, &local); pthread_join(id, &result);
  *shared = *local = **(int **)result = 1;
}

static int *last_compared;
static int compare(const void *x, const void *y) { last_compared = *(int **)x; return **(int **)x - **(int **)y; }
static void sorting(void) {
  static int a = 3, b = 2, c = 1, none;
  int *items[] = {&a, &b, &c};
  last_compared = &none;
  qsort(items, 3, sizeof *items, compare);
  *items[0] = *items[2] = *last_compared;
}

static void frames(int depth, int **outer) {
  TARGETS; int *mine = &a;
  if (depth) { frames(depth - 1, &mine); *mine = 1; } else { *outer = &b; *mine = 1; }
}

struct link { struct link *next; };
struct item { int *value; struct link link; int *tail[1]; };
static void layouts(int n) {
  TARGETS; struct item *item = malloc(sizeof *item + 4 * sizeof(int *));
  struct link *link = &item->link;
  item->value = &a; item->tail[n + 2] = &b;
  *((struct item *)((char *)link - offsetof(struct item, link)))->value = 1;
  item = realloc(item, 4096);
  *item->tail[2] = *item->value;
  free(item);
}

struct wide { int *first, *second, *third; };
struct narrow { int *pointer; long number; };
static struct narrow by_value(struct wide wide) { return (struct narrow){wide.third, 1}; }
static int *from_list(va_list list) { va_list copy; va_copy(copy, list); return va_arg(copy, struct wide).second; }
static int *variadic(int n, ...) { va_list list; va_start(list, n); int *p = from_list(list); va_end(list); return p; }
static void aggregates(void) {
  TARGETS; struct wide wide = {&a, &b, &c};
  *by_value(wide).pointer = *variadic(1, wide);
}

static void through_a_pipe(void) {
  TARGETS; int ends[2], *sent = &a, *received = &b;
  if (!pipe(ends) && write(ends[1], &sent, sizeof sent) > 0 && read(ends[0], &received, sizeof sent) > 0) *received = 1;
}

static _Thread_local int own;
static void *(*allocate)(size_t) = malloc;
static void (*release)(void *) = free;
static void library(char **argv) {
  TARGETS; char text[] = "12 x,y", *end; int *block = allocate(40), *atom = &a;
  strtol(text, &end, 10); strtok(end, ",");
  *block = *end + *strtok(NULL, ",") + *strchr(argv[0], '/') + *strdup(text);
  struct tm date = {.tm_zone = text};
  gmtime_r(&(time_t){0}, &date); *block = *date.tm_zone;
  release(block);
  __atomic_exchange_n(&atom, &own, __ATOMIC_SEQ_CST); *atom = 1;
}

int main(int argc, char **argv) {
  bytewise(); integers(argc - 1); long_jump(); builtin_jump();
  signals(); threads(); sorting(); frames(2, NULL); layouts(argc - 1);
  aggregates(); through_a_pipe(); library(argv);
}
