// verdict: unknown
// reason: no match
#include <stdlib.h>
void *f(size_t n) { return valloc(n); }
