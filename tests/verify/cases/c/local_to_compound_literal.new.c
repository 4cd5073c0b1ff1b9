struct P {
    int x, y;
};
void g(const struct P *);
void f(int c) {
    if (c) {
        g(&(struct P){c, 2});
    }
}
