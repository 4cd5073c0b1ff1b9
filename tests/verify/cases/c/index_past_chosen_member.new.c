struct s {
    int a[4], b[4];
};

int f(struct s *s, int c, unsigned i) {
    return i < 5 ? (c ? s->a : s->b)[i] : 0;
}
