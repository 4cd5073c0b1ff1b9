// verdict: unknown
// reason: `s.a[2]` is not checked
struct S {
    int a[2];
    int b;
} s;
int f(void) { return s.b; }
