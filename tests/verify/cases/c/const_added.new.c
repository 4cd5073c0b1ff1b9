void g(const int *);
void f(int c) {
    const int k = c;
    g(&k);
}
