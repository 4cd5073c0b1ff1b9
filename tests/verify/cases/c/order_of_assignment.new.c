int *tab;
int grow(void);
void f(int i) { tab[i] = grow(); }
