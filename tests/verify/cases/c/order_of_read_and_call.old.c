// verdict: unknown
// reason: order of `g` and `bump()`
int g;
int bump(void);
int f(void) {
    int a = g;
    return a + bump();
}
