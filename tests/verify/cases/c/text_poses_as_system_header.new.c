# 1 "system.h" 1 3
static inline __attribute__((nodebug, always_inline)) int same(int x) { return x; }
# 3 "own.c" 2
int f(int x) { return same(x); }
