// verdict: refuted
unsigned f(unsigned a, unsigned n) { return n < 32 ? a >> n : 0; }
