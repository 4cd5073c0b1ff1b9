int nx(void);
void u(int, int);
static void h(void) { u(nx(), nx()); }
void f(void) { h(); }
