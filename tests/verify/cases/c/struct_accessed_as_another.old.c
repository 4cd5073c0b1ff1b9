// verdict: unknown
// reason: accessed as
struct a {
    int x, y;
};
struct b {
    int x, y;
};

int f(int x) {
    struct a s = {x, 2};
    return s.x;
}
