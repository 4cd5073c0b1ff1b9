// verdict: unknown
// reason: is not checked against the `restrict`
int f(int *p) {
    int *restrict a = p;
    *a = 1;
    return *a;
}
