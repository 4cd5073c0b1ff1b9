// verdict: unknown
// reason: only `inline`

int f(int x) { return x; }
