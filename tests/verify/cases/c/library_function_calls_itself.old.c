// verdict: unknown
// reason: call of fabs itself
double fabs(double x) {
    union {
        double d;
        unsigned long u;
    } v = {x};
    v.u &= ~0ul >> 1;
    return v.d;
}
