// verdict: unknown
// reason: a `const` local may be written
void m(void *);
int f(int x) {
    int k[2] = {x, x};
    m((void *)k);
    return k[0];
}
