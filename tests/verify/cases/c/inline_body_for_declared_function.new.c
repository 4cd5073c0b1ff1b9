inline int same(int x) { return x; }
int f(int x) { return same(x); }
