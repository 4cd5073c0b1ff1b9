__attribute__((weak)) int nx(void) { return 0; }
void u(int, int);
void f(void) { u(nx(), nx()); }
