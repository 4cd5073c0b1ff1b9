// verdict: unknown
// reason: inner array
int f(int (*m)[2], int i) {
    i &= 3;
    return m[i >> 1][i & 1];
}
