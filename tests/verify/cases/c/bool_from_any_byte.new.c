#include <string.h>
int f(unsigned char c) {
    _Bool b;
    memcpy(&b, &c, 1);
    return b;
}
