// verdict: unknown
// reason: may point to another type
static int h(int *p) { return *p; }
int f(int *p) { return h(p); }
