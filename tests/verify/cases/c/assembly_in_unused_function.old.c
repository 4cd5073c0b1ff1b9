// verdict: unknown
// reason: directives
int f(void) { return 0; }
