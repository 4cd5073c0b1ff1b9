struct S {
    int a, b;
};
int f(struct S *s) {
    int *p = &s->b;
    if (!s)
        return 0;
    return *p;
}
