#include <limits.h>
int f(int x) { return x == INT_MAX + 1; }
