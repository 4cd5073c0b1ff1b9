// verdict: unknown
// reason: does not fix the order
int n;
static void c(int *p) {
    n = 1;
}
static int g(void) {
    int x __attribute__((cleanup(c))) = 0;
    return 0;
}
int f(void) {
    int t = g();
    return t | n;
}
