int m[2][40] = {{1}};

int f(unsigned i) {
    return i < 70 ? *(m[0] + i) : 0;
}
