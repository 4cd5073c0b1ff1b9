// verdict: unknown
// reason: incompatible function type
static int h(int *p) { return *p; }
int f(int *p) { return h(p); }
