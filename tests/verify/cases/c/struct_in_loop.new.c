struct A {
    unsigned s, n;
};
unsigned f(const unsigned *a, int n) {
    struct A t = {0, 0};
    for (int i = 0; i < n; i++) {
        t.s += a[i];
        t.n++;
    }
    return t.s ^ t.n;
}
