void f(int *a, unsigned i) { a[i] = i++; }
