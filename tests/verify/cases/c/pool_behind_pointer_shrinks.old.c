// verdict: unknown
// reason: defined differently
static char pool[1024];
static char *next = pool;

char *take(int size) {
    char *block = next;
    next += size;
    return block;
}
