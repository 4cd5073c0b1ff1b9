// verdict: unknown
// reason: only `inline`
int same(int);
int f(int x) { return x; }
