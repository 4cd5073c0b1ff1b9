int f(int *p, float *q, char *text, int n) {
    *p = 0, *q = 0;
    for (int i = 0; i < n; i++)
        text[i] = 1;
    return *p;
}
