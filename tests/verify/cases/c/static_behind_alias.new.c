static int h(int x) { return x >> 1; }
int pub(int) __attribute__((alias("h")));
int f(unsigned char c) { return h(c); }
