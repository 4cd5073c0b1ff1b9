// verdict: proved
static unsigned digit(unsigned x, int unused) { return x % 10; }
static int half(int x) { return x / 2; }
int f(unsigned char c) { return half(digit(c & 7, 0)); }
