// verdict: refuted
static int h(int x) { return x / 2; }
int (*get(void))(int) { return h; }
int f(unsigned char c) { return h(c); }
