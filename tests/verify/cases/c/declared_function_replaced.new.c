void hook(void);
void hook(void) {}
int f(void) { return 0; }
