// verdict: unknown
// reason: does not fix the order
int g(void), h(void);
unsigned long f(void) {
    unsigned long t = sizeof(char[g()]);
    return t + h();
}
