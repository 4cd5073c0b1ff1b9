// verdict: unknown
// reason: order
int check(int), both(int, int);

int f(double d) {
    int r = check(d < 9);
    return both(r, (int)d);
}
