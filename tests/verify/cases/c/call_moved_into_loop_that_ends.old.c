// verdict: unknown
// reason: makes progress
void spin(void);
void f(void) { spin(); }
