// verdict: refuted
struct S {
    int a, b;
};
int f(struct S *s) {
    if (!s)
        return 0;
    return s->b;
}
