struct S {
    int a[2];
    int b;
};
int f(int x) {
    struct S s = {{1, 2}, x};
    return *(s.a + 2);
}
