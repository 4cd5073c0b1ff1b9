// verdict: unknown
// reason: inner array
int f(void *q, unsigned i) {
    int n = 4, (*m)[n] = q;
    return i < 8 ? *(int *)((char *)m + 4L * i) : 0;
}
