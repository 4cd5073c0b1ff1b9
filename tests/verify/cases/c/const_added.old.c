// verdict: unknown
// reason: a `const` local may be written
void g(const int *);
void f(int c) {
    int k = c;
    g(&k);
}
