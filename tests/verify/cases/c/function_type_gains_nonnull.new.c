typedef void hook(int *) __attribute__((nonnull));
int f(hook *k, int *p) {
    k(p);
    return p == 0;
}
