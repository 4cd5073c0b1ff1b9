/* For reading C with GCC's macros. This header of the C library must still choose only what clang can compile. */
#pragma push_macro("__GNUC__")
#pragma push_macro("__GNUC_MINOR__")
#undef __GNUC__
#undef __GNUC_MINOR__
#define __GNUC__ 4
#define __GNUC_MINOR__ 2
#include_next <bits/floatn.h>
#pragma pop_macro("__GNUC__")
#pragma pop_macro("__GNUC_MINOR__")
