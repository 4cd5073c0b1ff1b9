// verdict: unknown
// reason: `*p` is not checked
int f(int *p) {
    int *restrict a = p;
    *a = 1;
    return *a;
}
