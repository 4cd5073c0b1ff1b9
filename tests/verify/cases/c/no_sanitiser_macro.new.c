int f(void) {
#if !__has_feature(undefined_behavior_sanitizer)
    return 2;
#endif
    return 0;
}
