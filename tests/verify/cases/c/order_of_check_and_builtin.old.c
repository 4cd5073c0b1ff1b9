// verdict: unknown
// reason: order
int check(int), both(int, int);

int f(int x) {
    int r = check(x);
    return both(r, __builtin_clz(x));
}
