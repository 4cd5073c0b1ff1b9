// verdict: proved
// cflags: --target=powerpc64-linux-musl
int f(unsigned x) {
    union {
        unsigned w;
        unsigned char b[4];
    } u = {x};
    return u.b[0];
}
