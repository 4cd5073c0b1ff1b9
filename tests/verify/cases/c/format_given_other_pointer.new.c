#include <stdio.h>

void f(int *p) { printf("%s\n", p); }
