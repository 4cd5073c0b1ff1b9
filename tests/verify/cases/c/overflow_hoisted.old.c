// verdict: refuted
int f(int a) {
    if (a < 100)
        return a + 1;
    return 0;
}
