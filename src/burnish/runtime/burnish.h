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

/* Under -fharden-memory, `burnish_scrub` compares the copies of the next `bytes` bytes of memory and rewrites any that is
   outvoted. It returns nonzero when it has come to the end; the next call starts again. Without copies it only returns 1.

   Under -fharden-memory=single-core, `burnish_protect` gives checked copies to a part of a global that other code can
   reach, such as a block of an RTOS's heap. It promises that, until `burnish_unprotect`, these bytes are written only by
   hardened code: by its assignments, and its calls of memcpy, memmove and memset. */
#ifdef __BURNISH_HARDEN__
#ifdef __cplusplus
extern "C" {
#endif
int __burnish_scrub(__SIZE_TYPE__ bytes);
void __burnish_protect(const volatile void *start, __SIZE_TYPE__ size, int is_protected);
#ifdef __cplusplus
}
#endif
#define burnish_scrub(bytes) __burnish_scrub(bytes)
#define burnish_protect(start, size) __burnish_protect(start, size, 1)
#define burnish_unprotect(start, size) __burnish_protect(start, size, 0)
#else
#define burnish_scrub(bytes) ((void)(bytes), 1)
#define burnish_protect(start, size) ((void)(start), (void)(size))
#define burnish_unprotect(start, size) ((void)(start), (void)(size))
#endif

#endif
