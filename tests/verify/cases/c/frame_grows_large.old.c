// verdict: unknown
// reason: stack frames grow
int f(int n) { char buffer[64]; buffer[0] = n; return buffer[0]; }
