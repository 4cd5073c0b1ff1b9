// verdict: refuted
int f(int x) {
    int *p;
    int y;
    {
    l:;
        y = x;
        p = &y;
    }
    return *p;
}
