int f(void) {
#ifdef __SIZEOF_FLOAT80__
    return 2;
#else
    return 1;
#endif
}
