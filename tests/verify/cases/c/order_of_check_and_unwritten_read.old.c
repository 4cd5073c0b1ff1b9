// verdict: unknown
// reason: may be unwritten
int check(int), both(int, int);

int f(int c) {
    int u;
    if (c)
        u = 1;
    int r = check(c);
    return both(r, u);
}
