int check(int), both(int, int);

int f(int x, int y) {
    return both(check(y), x /= y);
}
