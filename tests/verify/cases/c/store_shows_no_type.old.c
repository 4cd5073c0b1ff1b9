// verdict: unknown
// reason: a load's type tag
// cflags: -O2
int f(int *p) {
    int bits;
    __builtin_memcpy(&bits, p, sizeof bits);
    *p = 0;
    return bits;
}
