// verdict: unknown
// reason: may point to another type
int f(void) {
    return 1;
}
