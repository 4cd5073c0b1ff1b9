#include <stddef.h>
size_t f(size_t n) { return n << 1; }
