// verdict: unknown
// reason: the result may differ
// cflags: --target=x86_64-linux-musl
static int mode;
void set(void) { __asm__ volatile("incl mode(%%rip)" ::: "memory"); }
int f(void) { return mode; }
int get(void) { return mode; }
