// verdict: proved
struct A {
    unsigned s, n;
};
unsigned f(const unsigned *a, int n) {
    unsigned s = 0, c = 0;
    for (int i = 0; i < n; i++) {
        s += a[i];
        c++;
    }
    return s ^ c;
}
