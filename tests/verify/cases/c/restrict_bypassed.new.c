int f(int *p) {
    int *restrict a = p;
    *a = 1;
    return *p;
}
