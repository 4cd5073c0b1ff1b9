// verdict: unknown
// reason: order of `n()` and `n()`
int n(void);
void u(int, int);
void f(void) {
    int a = n();
    u(a, n());
}
