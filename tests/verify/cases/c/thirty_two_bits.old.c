// verdict: proved
// cflags: -m32
#include <stddef.h>
size_t f(size_t n) { return n * 2; }
