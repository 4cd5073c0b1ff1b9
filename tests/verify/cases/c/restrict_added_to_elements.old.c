// verdict: unknown
// reason: `restrict` of `p[0]`
int f(int *a, int *b) {
    int *p[2] = {a, b};
    *p[0] = 1;
    *p[1] = 2;
    return *p[0];
}
