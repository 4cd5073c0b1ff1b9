// verdict: unknown
// reason: replace the C library
int f(void) { return 0; }
