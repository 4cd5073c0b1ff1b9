/* For reading C that GCC builds for 32-bit x86, where this type also has room for a __float128. */
#pragma once

typedef struct {
  long long __long_long __attribute__((__aligned__(8)));
  long double __long_double;
  char __quadruple[16] __attribute__((__aligned__(16)));
} max_align_t;
