int f(int x) {
    x <<= 2;
    return x;
}
