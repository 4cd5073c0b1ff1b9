struct s {
    int a[4], b[4];
};

int f(struct s *s) {
    int *p = &s->a[4];
    return *p;
}
