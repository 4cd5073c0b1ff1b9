#include <stdlib.h>

int f(char *p, char *q) {
    free(p);
    return p + 1 == q;
}
