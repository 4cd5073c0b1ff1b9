// verdict: unknown
// reason: sign bit
unsigned f(unsigned x) { return x | 1u << 31; }
