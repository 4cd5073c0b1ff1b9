// verdict: refuted
// cflags: -Os
int f(void) {
#ifdef __OPTIMIZE_SIZE__
    return 1;
#endif
    return 0;
}
