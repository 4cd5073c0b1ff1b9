int f(int *p) {
    int bits;
    bits = *p;
    *p = 0;
    return bits;
}
