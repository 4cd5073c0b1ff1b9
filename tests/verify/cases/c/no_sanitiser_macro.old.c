// verdict: refuted
int f(void) {
#if !__has_feature(undefined_behavior_sanitizer)
    return 1;
#endif
    return 0;
}
