float f(float *a) {
    float s = 0;
#pragma clang loop vectorize(enable)
    for (int i = 0; i < 1; i++) s += a[i];
    return s;
}
