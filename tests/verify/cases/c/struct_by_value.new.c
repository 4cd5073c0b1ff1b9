struct P {
    float x, y, z;
};
struct P f(struct P a, float b) {
    a.x *= b;
    return a;
}
