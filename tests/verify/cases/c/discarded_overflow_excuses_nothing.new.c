int f(int n) {
    int size = n * 4;
    return size;
}
