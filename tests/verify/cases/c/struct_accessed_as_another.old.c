// verdict: unknown
// reason: may point to another type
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
