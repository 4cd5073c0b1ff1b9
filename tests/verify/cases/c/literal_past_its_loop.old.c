// verdict: unknown
// reason: lifetime of `(int[]){x}`
int f(int x) {
    int *p;
    p = (int[]){x};
    return *p;
}
