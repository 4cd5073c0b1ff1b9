/* For reading C that GCC builds for bare metal, where the fast types of 8 and 16 bits are as wide as an int. */
#include_next <stdint.h>

#ifndef int_fast8_t
typedef int __newlib_int_fast;
typedef unsigned __newlib_uint_fast;
#define int_fast8_t __newlib_int_fast
#define int_fast16_t __newlib_int_fast
#define uint_fast8_t __newlib_uint_fast
#define uint_fast16_t __newlib_uint_fast

#undef INT_FAST8_MIN
#undef INT_FAST16_MIN
#undef INT_FAST8_MAX
#undef INT_FAST16_MAX
#undef UINT_FAST8_MAX
#undef UINT_FAST16_MAX
#define INT_FAST8_MIN (-__INT_MAX__ - 1)
#define INT_FAST16_MIN (-__INT_MAX__ - 1)
#define INT_FAST8_MAX __INT_MAX__
#define INT_FAST16_MAX __INT_MAX__
#define UINT_FAST8_MAX (__INT_MAX__ * 2U + 1)
#define UINT_FAST16_MAX (__INT_MAX__ * 2U + 1)
#endif
