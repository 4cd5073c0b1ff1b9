// verdict: refuted
int f(int x) {
    return x;
}
