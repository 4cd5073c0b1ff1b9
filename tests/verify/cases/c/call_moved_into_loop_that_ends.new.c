void spin(void);
void f(void) { for (int i = 0; i < 1; i++) spin(); }
