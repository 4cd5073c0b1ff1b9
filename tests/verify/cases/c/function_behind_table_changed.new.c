static int h(void) { return 2; }
static struct {
    int (*f)(void);
} t = {h};
void *const p = &t;
