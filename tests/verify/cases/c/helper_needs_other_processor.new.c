__attribute__((target("avx2"))) int wide(int x) { return x; }
__attribute__((target("avx2"))) static int flipped(int x) { return x ^ 1; }
int f(int x) { return flipped(x); }
