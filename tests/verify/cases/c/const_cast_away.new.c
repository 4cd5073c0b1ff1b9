void m(void *);
int f(int x) {
    const int k[2] = {x, x};
    m((void *)k);
    return k[0];
}
