// verdict: unknown
// reason: is reserved
int f(int x) { return x; }
