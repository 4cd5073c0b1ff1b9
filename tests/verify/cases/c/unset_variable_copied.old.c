// verdict: refuted
int f(int c) {
    int t = 0;
    if (c)
        t = 1;
    int u = t;
    return c ? u : 0;
}
