// verdict: unknown
// reason: same has changed
int f(int x) { return x; }
