#include <setjmp.h>
jmp_buf b;
void g(void);
int f(void) {
    int x = 1;
    if (setjmp(b))
        return x;
    x = 2;
    g();
    return 0;
}
