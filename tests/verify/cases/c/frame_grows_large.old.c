// verdict: unknown
// reason: stack frame grows
int f(int n) { char buffer[64]; buffer[0] = n; return buffer[0]; }
