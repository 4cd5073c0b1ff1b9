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

/* The place of a fault in code built for size: an address within the call that would return to `after`. */
__attribute__((weak, cold, minsize)) const char *__burnish_place(void *after) {
  static char text[2 + 2 * sizeof after + 1];
  __UINTPTR_TYPE__ address = ((__UINTPTR_TYPE__)after & -2) - 2;
  for (char *digit = text + sizeof text - 2; digit >= text; digit--, address /= 16)
    *digit = address % 16 + (address % 16 < 10 ? '0' : 'a' - 10);
  text[1] = 'x';
  return text;
}
#endif

/* Where memory has copies, the link puts other functions in their place. */
__attribute__((weak)) int __burnish_scrub(__SIZE_TYPE__ bytes) { return 1; }
__attribute__((weak)) void __burnish_protect(const volatile void *start, __SIZE_TYPE__ size, int is_protected) {}
