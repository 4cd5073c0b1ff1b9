int f(void *q, unsigned i) {
    int n = 4, (*m)[n] = q;
    return i < 8 ? m[0][i] : 0;
}
