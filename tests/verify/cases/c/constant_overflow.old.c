// verdict: unknown
// reason: is not checked for an overflow
#include <limits.h>
int f(int x) { return x == INT_MIN; }
