void k(int *, int *);
int f(int *p) {
    k(p, 0);
    return p == 0;
}
