// verdict: unknown
// reason: past the end of the array
struct S {
    int a[2];
    int b;
} s;
int f(void) { return s.b; }
