// verdict: refuted
static int h(int x) { return x / 2; }
int pub(int) __attribute__((alias("h")));
int f(unsigned char c) { return h(c); }
