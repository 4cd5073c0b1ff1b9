// verdict: unknown
// reason: `const` of k
void m(void *);
int f(int x) {
    int k[2] = {x, x};
    m((void *)k);
    return k[0];
}
