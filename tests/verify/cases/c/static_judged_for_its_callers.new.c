static unsigned digit(unsigned x) { return x; }
static int half(int x) { return x >> 1; }
int f(unsigned char c) { return half(digit(c & 7)); }
