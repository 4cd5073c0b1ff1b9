// verdict: unknown
// reason: `weak` on one side
int f(void) { return 1; }
