// verdict: refuted
// cflags: -O2
int f(int x) {
    x *= 4;
    return x;
}
