// verdict: unknown
// reason: order of `nx()` and `nx()`
int nx(void);
void u(int, int);
void f(void) {
    int r = nx();
    u(r, nx());
}
