// verdict: proved
static int sq(int x) { return x * x; }
int f(int *p) {
    int a = sq(p[0]);
    int b = sq(p[1]);
    return a + b;
}
