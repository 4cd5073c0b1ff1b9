// verdict: unknown
// reason: compilers tolerate
int f(int n) {
    int size = n * 4;
    if (n > 600000000)
        return -1;
    return size;
}
