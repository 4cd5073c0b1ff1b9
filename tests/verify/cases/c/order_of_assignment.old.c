// verdict: unknown
// reason: order of `tab` and `grow()`
int *tab;
int grow(void);
void f(int i) {
    int v = grow();
    tab[i] = v;
}
