int g(void), h(void);
unsigned long f(void) {
    return sizeof(char[g()]) + h();
}
