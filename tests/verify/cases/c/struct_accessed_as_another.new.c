struct a {
    int x, y;
};
struct b {
    int x, y;
};

int f(int x) {
    struct a s = {x, 2};
    return ((struct b *)&s)->x;
}
