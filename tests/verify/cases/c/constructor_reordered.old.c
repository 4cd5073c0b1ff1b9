// verdict: unknown
// reason: before main
void g(void);
__attribute__((constructor(101))) static void s(void) { g(); }
