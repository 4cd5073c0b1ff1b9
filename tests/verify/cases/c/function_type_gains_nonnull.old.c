// verdict: unknown
// reason: has gained
typedef void hook(int *);
int f(hook *k, int *p) {
    k(p);
    return p == 0;
}
