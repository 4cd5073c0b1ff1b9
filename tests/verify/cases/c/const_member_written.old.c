// verdict: unknown
// reason: has become `const`
struct S {
    int id;
};
static void init(struct S *s, int x) { *(int *)&s->id = x; }
int f(int x) {
    struct S s = {0};
    init(&s, x);
    return s.id;
}
