void g(int);
static void c(int *p) { g(*p); }
int f(int x) {
    if (x) {
        __attribute__((cleanup(c))) int v = x;
        g(0);
    }
    return x ? 2 : 0;
}
