int f(int x) {
    int *p;
    {
    l:;
        int y;
        y = x;
        p = &y;
    }
    return *p;
}
