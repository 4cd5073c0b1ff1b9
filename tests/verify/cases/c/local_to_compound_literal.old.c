// verdict: proved
struct P {
    int x, y;
};
void g(const struct P *);
void f(int c) {
    if (c) {
        struct P p = {c, 2};
        g(&p);
    }
}
