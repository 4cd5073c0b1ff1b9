int g(int);
int f(int a, int b) { return 2 * g(a) + g(b); }
