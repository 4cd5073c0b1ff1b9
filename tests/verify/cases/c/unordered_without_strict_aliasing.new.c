static int g(float *p) {
    *p = 1;
    return 0;
}
int f(float *p, int *q) {
    return g(p) | *q;
}
