int check(int), both(int, int);

int f(double d) {
    return both(check(d < 9), (int)d);
}
