// verdict: proved
void fill(int *);
int f(int c) {
    int x;
    if (c) {
        fill(&x);
        return x;
    }
    return 0;
}
