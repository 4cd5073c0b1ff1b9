unsigned f(unsigned a, unsigned n) {
    unsigned t = a >> n;
    return n < 32 ? t : 0;
}
