// verdict: proved
struct P {
    float x, y, z;
};
struct P f(struct P a, float b) {
    struct P p;
    p.x = a.x * b;
    p.y = a.y;
    p.z = a.z;
    return p;
}
