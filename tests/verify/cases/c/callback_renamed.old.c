// verdict: proved
static int cmp(const void *a, const void *b) { return *(int *)a > *(int *)b; }
void srt(int (*)(const void *, const void *));
void f(void) { srt(cmp); }
