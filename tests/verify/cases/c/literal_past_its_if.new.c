int f(int x) {
    int *p = &x;
    if (x)
        p = &(int){1};
    return *p;
}
