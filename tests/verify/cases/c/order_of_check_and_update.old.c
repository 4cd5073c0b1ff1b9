// verdict: unknown
// reason: order
int check(int), both(int, int);

int f(int x, int y) {
    int r = check(y);
    x /= y;
    return both(r, x);
}
