/* The runtime of -fburnish-parallel: runs the iterations of a loop on the threads of the system's OpenMP library.

   It uses the interface of GNU's libgomp, which LLVM's libomp has too. Every object carries a copy, and the linker
   picks one. Each thread computes as the caller would: in its rounding mode, and leaving it the flags and errno. */
#if defined __linux__ && defined __LP64__ && (defined __x86_64__ || defined __aarch64__)
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void GOMP_parallel(void (*work)(void *), void *data, unsigned threads, unsigned flags);
int omp_get_num_threads(void);
int omp_get_thread_num(void);
/* Before glibc 2.34, a program that loads no library need not have it. */
#pragma weak dlopen

/* Runs `count` iterations, which is at least one, from the one numbered `first`. */
typedef void Worker(const void *inputs, int64_t first, int64_t count);

/* Several chunks a thread even out a triangular nest, and a thread that starts late. */
enum { CHUNKS_FOR_A_THREAD = 4 };

typedef struct {
  uint64_t control, flags;
} Environment;

#ifdef __x86_64__
enum { FLAG_BITS = 0x3f };

static Environment get_environment(void) {
  unsigned both = __builtin_ia32_stmxcsr();
  return (Environment){both & ~FLAG_BITS, both & FLAG_BITS};
}

static void set_environment(Environment new) { __builtin_ia32_ldmxcsr(new.control | new.flags); }
#else
static Environment get_environment(void) { return (Environment){__builtin_arm_rsr64("fpcr"), __builtin_arm_rsr64("fpsr")}; }

static void set_environment(Environment new) {
  __builtin_arm_wsr64("fpcr", new.control);
  __builtin_arm_wsr64("fpsr", new.flags);
}
#endif

typedef struct {
  Worker *worker;
  const void *inputs;
  int64_t count, next;
  Environment environment;
  /* A worker can set errno only in sqrt, and so only to one value. */
  int error;
  /* Those that the caller had blocked. */
  sigset_t signals;
} Loop;

/* The one that may use threads, or -1. A child of fork has none of the library's, and would wait for them for ever. */
__attribute__((weak, visibility("hidden"))) pid_t __burnish_first_process;

/* Such a child may load this code only afterwards. The kernel marks it, in the ninth field of its status. */
static int is_child_of_fork(void) {
  enum { PF_FORKNOEXEC = 0x40 };
  char status[256] = "";
  FILE *file = fopen("/proc/self/stat", "re");
  if (!file) return 0;
  fread(status, 1, sizeof status - 1, file);
  fclose(file);
  const char *after_name = strrchr(status, ')');
  unsigned flags;
  return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 && (flags & PF_FORKNOEXEC);
}

__attribute__((constructor(101))) static void start_up(void) {
  if (__burnish_first_process) return;
  int error = errno;
  __burnish_first_process = is_child_of_fork() ? -1 : getpid();
  /* The library's threads outlive a dlclose of this code, so the library must too. */
  if (dlopen) dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  errno = error;
}

/* New threads inherit the mask, and so never take a signal that is meant for the program's own. */
static void block_signals(sigset_t *old) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  sigset_t all;
  sigfillset(&all);
  for (unsigned i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&all, faults[i]);
  sigprocmask(SIG_BLOCK, &all, old);
}

/* A power of two, so that the worker's groups of lanes stay whole. */
static int64_t chunk_size(int64_t count) {
  int64_t share = count / (CHUNKS_FOR_A_THREAD * omp_get_num_threads());
  return (int64_t)1 << (63 - __builtin_clzll(share | 1));
}

static void take_chunks(void *data) {
  Loop *loop = data;
  if (omp_get_thread_num() == 0) sigprocmask(SIG_SETMASK, &loop->signals, 0);
  Environment own = get_environment();
  int own_error = errno;
  set_environment((Environment){loop->environment.control, 0});
  errno = 0;
  int64_t size = chunk_size(loop->count), first;
  while ((first = __atomic_fetch_add(&loop->next, size, __ATOMIC_RELAXED)) < loop->count)
    loop->worker(loop->inputs, first, loop->count - first < size ? loop->count - first : size);
  __atomic_fetch_or(&loop->environment.flags, get_environment().flags, __ATOMIC_RELAXED);
  if (errno) __atomic_store_n(&loop->error, errno, __ATOMIC_RELAXED);
  errno = own_error;
  set_environment(own);
}

/* The variable arguments are the worker's inputs: `input_count` words, each an integer or a pointer. */
__attribute__((weak, visibility("default"))) void __burnish_parallel(Worker *worker, int64_t count,
                                                                     int64_t input_count, ...) {
  void *inputs[input_count + 1];
  va_list list;
  va_start(list, input_count);
  for (int64_t i = 0; i < input_count; i++) inputs[i] = va_arg(list, void *);
  va_end(list);
  if (getpid() != __burnish_first_process) {
    worker(inputs, 0, count);
    return;
  }
  int error = errno;
  Loop loop = {.worker = worker, .inputs = inputs, .count = count, .environment = get_environment()};
  block_signals(&loop.signals);
  GOMP_parallel(take_chunks, &loop, 0, 0);
  set_environment(loop.environment);
  errno = loop.error ? loop.error : error;
}
#endif
