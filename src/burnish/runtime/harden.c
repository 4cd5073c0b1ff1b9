/* What hardened code calls and counts. A program may define any of these itself. */

/* The votes and retries that have let the program go on after its copies differed. */
__attribute__((weak)) unsigned long __burnish_corrected;

#if __STDC_HOSTED__ && (defined __linux__ || defined __APPLE__ || defined __FreeBSD__)
/* Declared here, since a job that reads IR has no path to the headers. */
#ifndef __linux__
#define stderr __stderrp
#endif
typedef struct FILE FILE;
extern FILE *stderr;
int fprintf(FILE *, const char *, ...);
_Noreturn void abort(void);

__attribute__((weak, cold, noreturn)) void __burnish_fault(const char *place) {
  fprintf(stderr, "burnish: fault detected in %s\n", place);
  abort();
}
#else
/* With no C library to print it, the place is left for a debugger or the trap's handler. */
__attribute__((weak)) const char *volatile __burnish_fault_place;

__attribute__((weak, cold, noreturn)) void __burnish_fault(const char *place) {
  __burnish_fault_place = place;
  __builtin_trap();
}
#endif

/* Whether a race may be why the copies of an object differ: the process has had a second thread or a signal handler. */
#if __STDC_HOSTED__ && defined __linux__
struct sigaction { unsigned long handler; char mask[128]; int flags; void *restorer; };
/* Weak, since the C library may lack them, or the program may be linked without one. */
int sigaction(int, const struct sigaction *, struct sigaction *) __attribute__((weak));
int pthread_create(void *, const void *, void *(*)(void *), void *) __attribute__((weak));
extern char __libc_single_threaded __attribute__((weak));
enum { SIG_IGN = 1, SIGPIPE = 13, FIRST_RESERVED = 32, LAST_RESERVED = 34, LAST_SIGNAL = 64 };

/* A process starts with no flags, so they also tell of a handler that has been removed. */
static int has_had_handler(int number) {
  struct sigaction action;
  action.handler = action.flags = 0;
  if (number >= FIRST_RESERVED && number <= LAST_RESERVED) return 0; /* The C library's own: to ask would set errno. */
  if (sigaction) sigaction(number, 0, &action);
  if (number == SIGPIPE && action.handler == SIG_IGN) return 0;
  return action.handler > SIG_IGN || action.flags;
}

__attribute__((weak, cold)) int __burnish_may_race(void) {
  static volatile char may_race;
  /* Only glibc 2.32 and later tell whether a thread was started. Elsewhere, assume so if one could have been. */
  if (&__libc_single_threaded ? !__libc_single_threaded : !!pthread_create) return 1;
  for (int number = 1; number <= LAST_SIGNAL && !may_race; number++)
    if (has_had_handler(number)) may_race = 1;
  return may_race;
}
#else
__attribute__((weak, cold)) int __burnish_may_race(void) { return 0; }
#endif
