unsigned f(unsigned x) { return x | 1 << 31; }
