static int h(int x) { return x >> 1; }
int (*get(void))(int) { return h; }
int f(unsigned char c) { return h(c); }
