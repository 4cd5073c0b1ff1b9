int f(unsigned x) { return x >> 24; }
