// verdict: proved
unsigned long f(const char *s) {
    unsigned long n = 0;
    while (s[n])
        n++;
    return n;
}
