// verdict: unknown
// reason: order of `r` and `r`
volatile unsigned r;
unsigned f(void) {
    unsigned h = r;
    return h << 8 | r;
}
