/* Per-function control of Burnish. Under any other compiler, and under -fno-burnish, every macro is empty. */
#ifndef BURNISH_H
#define BURNISH_H

/* burnish-cc turns the annotation "burnish.KEY=VALUE" into an attribute of the function before LLVM optimises,
   so, unlike other annotations, it does not keep the function from being inlined or removed. */
#ifdef __BURNISH__
#define BURNISH_ATTRIBUTE_(text) __attribute__((annotate("burnish." text)))
#else
#define BURNISH_ATTRIBUTE_(text)
#endif

/* Burnish neither optimises nor hardens this function:

       BURNISH_EXEMPT int checksum(const char *text) { ... }

   A copy that clang inlines is part of its caller. Add __attribute__((noinline)) to prevent that. */
#define BURNISH_EXEMPT BURNISH_ATTRIBUTE_("exempt")

#endif
