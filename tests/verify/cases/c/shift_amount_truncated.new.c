unsigned f(unsigned x, long n) { return x >> n; }
