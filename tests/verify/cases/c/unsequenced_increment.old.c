// verdict: unknown
// reason: order of `i` and `i++`
void f(int *a, unsigned i) { a[i + 1] = i; }
