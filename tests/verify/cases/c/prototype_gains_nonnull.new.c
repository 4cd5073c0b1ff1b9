void k(int *, int *) __attribute__((nonnull(1)));
int f(int *p) {
    k(p, 0);
    return p == 0;
}
