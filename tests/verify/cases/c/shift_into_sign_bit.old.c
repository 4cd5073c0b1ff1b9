// verdict: unknown
// reason: `1 << 31` is not checked
unsigned f(unsigned x) { return x | 1u << 31; }
