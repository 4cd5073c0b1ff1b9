/* Per-function control of Burnish. Under any other compiler, and under -fno-burnish, no macro does anything. */
#ifndef BURNISH_H
#define BURNISH_H

/* burnish-cc turns the annotation "burnish.KEY=VALUE" into an attribute of the function before LLVM optimises,
   so, unlike other annotations, it does not keep the function from being inlined or removed. */
#ifndef BURNISH_ATTRIBUTE_
#ifdef __BURNISH__
#define BURNISH_ATTRIBUTE_(text) __attribute__((annotate("burnish." text)))
#else
#define BURNISH_ATTRIBUTE_(text)
#endif
#endif

/* Burnish neither optimises nor hardens this function:

       BURNISH_EXEMPT int checksum(const char *text) { ... }

   A copy that clang inlines is part of its caller. Add __attribute__((noinline)) to prevent that. */
#define BURNISH_EXEMPT BURNISH_ATTRIBUTE_("exempt")

/* The hardening policy of one function, which is then not inlined, and of the statements between two marks:

       BURNISH_HARDEN("copies(5) vote(majority)") int decide(int reading) { ... }

       BURNISH_HARDEN_BEGIN("detect retry(2) handler(log_fault)")
       total += price * count;
       BURNISH_HARDEN_END

   The marks open and close a C block, and may be nested. They act in a build with any -fharden flag;
   -fharden-policy=none hardens nothing else. */
#if defined __BURNISH_HARDEN__
#define BURNISH_HARDEN(policy) BURNISH_ATTRIBUTE_("harden=" policy) __attribute__((noinline))
#define BURNISH_MARK_(text) { BURNISH_ATTRIBUTE_(text) __attribute__((unused)) static const char burnish_mark_ = 0; }
#define BURNISH_HARDEN_BEGIN(policy) BURNISH_MARK_("begin=" policy) {
#define BURNISH_HARDEN_END } BURNISH_MARK_("end")
#else
#ifdef __BURNISH__
#define BURNISH_HARDEN(policy) _Pragma("GCC warning \"this policy is ignored without an -fharden flag\"")
#else
#define BURNISH_HARDEN(policy)
#endif
#define BURNISH_HARDEN_BEGIN(policy) BURNISH_HARDEN(policy) {
#define BURNISH_HARDEN_END }
#endif

/* A precondition for `burnish verify`, which defines the macro itself. A build does not evaluate it.

       int mean(const int *values, int count) { BURNISH_ASSUME(count > 0); ... } */
#ifndef BURNISH_ASSUME
#define BURNISH_ASSUME(condition) ((void)sizeof(!(condition)))
#endif

/* Under -fharden-memory, compares the copies of the next `bytes` bytes of memory and rewrites any that is outvoted.
   Returns nonzero when it has come to the end; the next call starts again. Without copies it only returns 1. */
#ifdef __BURNISH_HARDEN__
#ifdef __cplusplus
extern "C"
#endif
int __burnish_scrub(__SIZE_TYPE__ bytes);
#define burnish_scrub(bytes) __burnish_scrub(bytes)
#else
#define burnish_scrub(bytes) ((void)(bytes), 1)
#endif

#endif
