int check(int), both(int, int);

int f(int c) {
    int u;
    if (c)
        u = 1;
    return both(check(c), u);
}
