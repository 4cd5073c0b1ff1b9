// verdict: refuted
static int h(void) { return 1; }
static struct {
    int (*f)(void);
} t = {h};
void *const p = &t;
