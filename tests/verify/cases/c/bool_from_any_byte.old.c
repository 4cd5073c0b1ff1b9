// verdict: refuted
#include <string.h>
int f(unsigned char c) { return c & 1; }
