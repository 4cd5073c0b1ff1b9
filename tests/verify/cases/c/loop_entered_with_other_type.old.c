// verdict: refuted
// cflags: -O2
int f(int *p, float *q, char *text, int n) {
    *q = 0, *p = 0;
    for (int i = 0; i < n; i++)
        text[i] = 1;
    return *p;
}
