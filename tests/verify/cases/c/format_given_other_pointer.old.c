// verdict: unknown
// reason: no prototype vouches
#include <stdio.h>

void f(int *p) { puts((char *)p); }
