// verdict: proved
void g(const int *);
void f(int c) {
    int k = c;
    g(&k);
}
