// verdict: unknown
// reason: the result may differ
#include <string.h>
#include <strings.h>
int f(void *a, void *b, size_t n) { return memcmp(a, b, n) < 0; }
