int f(int c) {
    int t;
    if (c)
        t = 1;
    int u = t;
    return c ? u : 0;
}
