static int mode;
void set(void) { __asm__ volatile("incl mode(%%rip)" ::: "memory"); }
int f(void) { return 0; }
int get(void) { return mode; }
