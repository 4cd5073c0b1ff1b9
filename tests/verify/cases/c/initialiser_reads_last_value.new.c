int f(void) {
    int i = 0;
again:;
    int s = i ? s + 5 : 1;
    if (++i < 2)
        goto again;
    return s;
}
