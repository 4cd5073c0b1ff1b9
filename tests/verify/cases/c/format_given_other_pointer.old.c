// verdict: unknown
// reason: format specifies
#include <stdio.h>

void f(int *p) { puts((char *)p); }
