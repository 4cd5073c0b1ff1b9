int f(int x) {
    int *p;
    do
        p = (int[]){x};
    while (0);
    return *p;
}
