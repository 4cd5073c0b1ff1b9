// verdict: refuted
int f(int *a) { return *a; }
