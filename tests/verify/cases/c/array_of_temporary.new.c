struct S {
    int a[2];
};
struct S mk(void);
int f(void) {
    int *p = mk().a;
    return p[1];
}
