// verdict: unknown
// reason: processor features
// cflags: --target=x86_64-linux-gnu
__attribute__((target("avx2"))) int wide(int x) { return x; }

int f(int x) { return x ^ 1; }
