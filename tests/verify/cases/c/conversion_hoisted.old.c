// verdict: refuted
int f(double d) { return d > 0 && d < 9 ? (int)d : 0; }
