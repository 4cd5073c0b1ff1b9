#include <string.h>
#include <strings.h>
int f(void *a, void *b, size_t n) { return bcmp(a, b, n) < 0; }
