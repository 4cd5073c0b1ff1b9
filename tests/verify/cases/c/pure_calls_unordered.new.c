static int sq(int x) { return x * x; }
int f(int *p) { return sq(p[0]) + sq(p[1]); }
