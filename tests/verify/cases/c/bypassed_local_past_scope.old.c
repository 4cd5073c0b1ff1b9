// verdict: unknown
// reason: lifetime of y
int f(int x) {
    int *p = &x;
    int y;
    switch (x) {
    case 1:
        y = 5;
        p = &y;
    }
    return *p;
}
