// verdict: unknown
// reason: `restrict` of `a`
int f(int *p, int *q) {
    int *a = p;
    *a = 1;
    *q = 2;
    return *a;
}
