struct p {
    int x, y;
};
struct {
    struct p a[2], b[2];
} g;

void f(struct p *out, unsigned i) {
    if (i < 3)
        *out = g.a[i];
}
