// verdict: unknown
// reason: `nodebug`
int f(int x) { return x; }
