void fill(int *);
int f(int c) {
    if (c) {
        int x;
        fill(&x);
        return x;
    }
    return 0;
}
