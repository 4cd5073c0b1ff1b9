static int compare(const void *a, const void *b) { return *(int *)b < *(int *)a; }
void srt(int (*)(const void *, const void *));
void f(void) { srt(compare); }
