// verdict: unknown
// reason: from another file
void hook(void);
int f(void) { return 0; }
