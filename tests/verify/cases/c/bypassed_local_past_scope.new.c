int f(int x) {
    int *p = &x;
    switch (x) {
        int y;
    case 1:
        y = 5;
        p = &y;
    }
    return *p;
}
