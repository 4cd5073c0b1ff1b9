// verdict: unknown
// reason: overflow in expression
#include <limits.h>
int f(int x) { return x == INT_MIN; }
