int f(int (*m)[2], int i) {
    i &= 3;
    return m[0][i];
}
