// verdict: proved
// cflags: -fwrapv -Werror -Wall -pedantic-errors -std=c89
int h(int x) { return x * 2; }
