int f(void) {
#ifdef __clang__
    return 1;
#else
    return 2;
#endif
}
