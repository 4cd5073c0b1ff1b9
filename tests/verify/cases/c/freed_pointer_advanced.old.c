// verdict: unknown
// reason: freed
#include <stdlib.h>

int f(char *p, char *q) {
    int r = p + 1 == q;
    free(p);
    return r;
}
