// verdict: unknown
// reason: stack frames grow
int f(int n) { int b[4]; b[0] = n; return b[0]; }
