// verdict: unknown
// reason: does not fix the order
typedef float __attribute__((may_alias)) F;
static int g(F *p) {
    *p = 1;
    return 0;
}
int f(F *p, int *q) {
    int t = g(p);
    return t | *q;
}
