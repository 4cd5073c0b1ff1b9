int f(int *a, int *b) {
    int *restrict p[2] = {a, b};
    *p[0] = 1;
    *p[1] = 2;
    return *p[0];
}
