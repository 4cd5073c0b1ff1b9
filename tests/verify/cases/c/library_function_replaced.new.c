int f(void) { return 0; }
void *malloc(unsigned long n) { return 0; }
