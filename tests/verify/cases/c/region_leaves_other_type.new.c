int f(int *p, float *q, int a, int b) {
    if (!a)
        return 0;
    *p = 0, *q = 0;
    return b ? *p : 1;
}
