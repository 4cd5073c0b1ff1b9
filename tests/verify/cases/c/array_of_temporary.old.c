// verdict: unknown
// reason: lifetime of `mk()`
struct S {
    int a[2];
};
struct S mk(void);
int f(void) {
    struct S s = mk();
    int *p = s.a;
    return p[1];
}
