int n(void);
void u(int, int);
void f(void) { u(_Generic(1, int: n()), n()); }
