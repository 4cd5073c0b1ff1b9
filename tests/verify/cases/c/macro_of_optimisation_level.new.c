int f(void) {
#ifdef __OPTIMIZE_SIZE__
    return 2;
#endif
    return 0;
}
