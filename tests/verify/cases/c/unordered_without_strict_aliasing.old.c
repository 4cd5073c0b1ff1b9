// verdict: unknown
// reason: does not fix the order
// cflags: -fno-strict-aliasing
static int g(float *p) {
    *p = 1;
    return 0;
}
int f(float *p, int *q) {
    int t = g(p);
    return t | *q;
}
