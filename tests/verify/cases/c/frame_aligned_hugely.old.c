// verdict: unknown
// reason: stack frame grows
int f(int n) { int b[4]; b[0] = n; return b[0]; }
