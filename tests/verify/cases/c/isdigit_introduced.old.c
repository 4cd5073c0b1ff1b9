// verdict: proved
#include <ctype.h>
int f(unsigned char c) { return c >= '0' && c <= '9'; }
