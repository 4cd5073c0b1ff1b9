int f(int n) { char buffer[1 << 25]; buffer[0] = n; return buffer[0]; }
