// verdict: proved
void f(int *p, int *q, int n) {
    int *restrict a = p, *restrict b = q;
    for (int i = 0; i < n; i++)
        a[i] = b[i] * 2;
}
