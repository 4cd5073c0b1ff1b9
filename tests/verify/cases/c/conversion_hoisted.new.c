int f(double d) {
    int t = (int)d;
    return d > 0 && d < 9 ? t : 0;
}
