// verdict: unknown
// reason: order of `nx()` and `nx()`
__attribute__((weak)) int nx(void) { return 0; }
void u(int, int);
void f(void) {
    int r = nx();
    u(r, nx());
}
