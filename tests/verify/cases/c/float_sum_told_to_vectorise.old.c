// verdict: unknown
// reason: request to vectorise
float f(float *a) {
    float s = 0;
    for (int i = 0; i < 1; i++) s += a[i];
    return s;
}
