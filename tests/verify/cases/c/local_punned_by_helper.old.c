// verdict: unknown
// reason: type tag
int f(void) {
    return 1;
}
