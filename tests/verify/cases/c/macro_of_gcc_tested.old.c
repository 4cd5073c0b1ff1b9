// verdict: unknown
// reason: tests which compiler
int f(void) { return 1; }
