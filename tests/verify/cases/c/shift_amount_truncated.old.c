// verdict: refuted
unsigned f(unsigned x, long n) { return x >> (int)n; }
