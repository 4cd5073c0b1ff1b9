inline int flip(int x) { return x ^ 1; }

int f(int x) { return flip(x); }
