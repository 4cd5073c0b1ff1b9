// verdict: refuted
int f(int x) {
    unsigned char c, *p = &c;
    if (*p)
        x |= 0;
    return x ^ 1;
}
