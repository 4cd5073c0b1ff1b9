static char pool[512];
static char *next = pool;

char *take(int size) {
    char *block = next;
    next += size;
    return block;
}
