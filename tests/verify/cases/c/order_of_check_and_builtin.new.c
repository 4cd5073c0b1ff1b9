int check(int), both(int, int);

int f(int x) {
    return both(check(x), __builtin_clz(x));
}
