static int *same(int *p) { return p; }
int f(int x) {
    int *p;
    { int t = x; p = same(&t); }
    return *p;
}
