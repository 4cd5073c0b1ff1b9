/* For reading C that GCC builds for Linux. Even if freestanding, the fast types of 16 and 32 bits fill a word. */
#include_next <stdint.h>

#ifndef int_fast16_t
#define int_fast16_t intptr_t
#define int_fast32_t intptr_t
#define uint_fast16_t uintptr_t
#define uint_fast32_t uintptr_t

#undef INT_FAST16_MIN
#undef INT_FAST32_MIN
#undef INT_FAST16_MAX
#undef INT_FAST32_MAX
#undef UINT_FAST16_MAX
#undef UINT_FAST32_MAX
#define INT_FAST16_MIN INTPTR_MIN
#define INT_FAST32_MIN INTPTR_MIN
#define INT_FAST16_MAX INTPTR_MAX
#define INT_FAST32_MAX INTPTR_MAX
#define UINT_FAST16_MAX UINTPTR_MAX
#define UINT_FAST32_MAX UINTPTR_MAX
#endif
