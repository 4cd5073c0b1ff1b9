int f(int a) {
    int t = a + 1;
    if (a < 100)
        return t;
    return 0;
}
