// verdict: proved
void f(int *p) {
    p[1] = 0;
    p[0] = 0;
}
