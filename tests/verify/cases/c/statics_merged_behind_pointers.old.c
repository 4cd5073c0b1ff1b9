// verdict: unknown
// reason: leads to @b
static int a, b;
int *p = &a, *q = &b;
