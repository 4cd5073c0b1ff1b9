// verdict: unknown
// reason: inner array
struct s {
    int a[4], b[4];
};

int f(struct s *s) {
    return s->b[0];
}
