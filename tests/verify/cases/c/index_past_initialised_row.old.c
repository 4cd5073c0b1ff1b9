// verdict: unknown
// reason: may leave the member or row
int m[2][40] = {{1}};

int f(unsigned i) {
    return i < 70 ? *(int *)((char *)m + 4L * i) : 0;
}
