// verdict: unknown
// reason: may leave the member or row
struct s {
    int a[4], b[4];
};

int f(struct s *s, int c, unsigned i) {
    (void)s->a;
    return i < 5 ? *(int *)((char *)s + (c ? 0 : 16) + 4L * i) : 0;
}
