int f(int *p, int *q) {
    int *restrict a = p;
    *a = 1;
    *q = 2;
    return *a;
}
