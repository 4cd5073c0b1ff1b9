// verdict: refuted
int f(int x) {
    int *p = &x;
    int t = 1;
    if (x)
        p = &t;
    return *p;
}
