// verdict: proved
inline int flipped(int x) { return x ^ 1; }
int f(int x) { return x ^ 1; }
