// verdict: proved
int g(int);
int f(int a, int b) { return g(a) * 2 + g(b); }
