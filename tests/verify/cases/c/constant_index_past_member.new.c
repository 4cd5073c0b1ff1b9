struct S {
    int a[2];
    int b;
} s;
int f(void) { return s.a[2]; }
