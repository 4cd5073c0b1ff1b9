void k(int a[static 1], int *);
int f(int *p) {
    k(p, 0);
    return p == 0;
}
