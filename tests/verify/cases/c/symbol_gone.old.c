// verdict: unknown
// reason: it is gone
int f(void) { return 0; }
void hook(void) {}
