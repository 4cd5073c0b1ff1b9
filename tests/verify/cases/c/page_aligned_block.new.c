#include <stdlib.h>
void *f(size_t n) { return malloc(n); }
