int f(int n) { _Alignas(1 << 28) int b[4]; b[0] = n; return b[0]; }
