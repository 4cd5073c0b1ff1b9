/* Has no undefined behaviour, and uses each object as late as C allows. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct point { int x, y; };
struct mixed { char tag; short half; float real; _Bool flag; };
struct wide { long words[4]; };

static unsigned total;
static void use(const int *value) { total = total * 31 + *value; }
static void done(int **value) { use(*value); }

static struct point returned_from_a_block(int n) {
    if (n) { struct point p = {n, 2}; use(&p.x); return p; }
    { struct point q = {7, n}; use(&q.y); return q; }
}

static struct wide returned_in_memory(int n) {
    for (;;) { struct wide w = {{n, 1}}; use(&n); return w; }
}

static void jumps(int n) {
    if (n & 1) goto inside;
    { int a; again: a = n; use(&a); inside: a = ++n; use(&a); if (n < 4) goto again; use(&a); }
    switch (n & 3) { case 0: ; int b; case 1: b = 5; use(&b); default: b = 6; use(&b); }
    { int kept = 1; while (n++ < 9) { int c = n; use(&c); if (n == 7) continue; if (n == 8) break; use(&kept); } use(&kept); }
    { int kept = 2; do use(&kept); while (n++ < 12); for (int i = 0; use(&i), i < 2; use(&i), i++) use(&kept); use(&kept); }
}

static void expressions(int n) {
    { int a = 1, *p = &a; use(n > 1 && ({ int b = *p; use(&b); b; }) ? &(int){2} : p); use(p); }
    { int a = 3; __attribute__((cleanup(done))) int *p = &a; if (n) return; use(p); }
    { __attribute__((cleanup(done))) int *p = &(int){4}; use(p); }
    { int a = 5; int row[n + 1]; row[n] = a; use(&row[n]); use(&a); }
    for (int *p = (int[]){1, 2, 0}; *p; p++) use(p);
}

static void cleanup_on_exits(int n) {
    for (int i = 0; i < 3; i++) {
        int a = i;
        __attribute__((cleanup(done))) int *p = &a;
        { int b = n; __attribute__((cleanup(done))) int *q = &b; if (i == n) continue; if (i > n) break; }
        use(&a);
    }
}

static void variadic(int count, ...) {
    { va_list list; va_start(list, count); while (count--) { int a = va_arg(list, int); use(&a); } va_end(list); }
}

static unsigned pieces(struct point p, unsigned n) {
    union { unsigned long long all; unsigned char bytes[8]; float reals[2]; } u = {n * 0x0102030405060708ull};
    struct mixed m, copy;
    memset(&m, 1, sizeof m);
    m.half = p.y;
    copy = m;
    u.bytes[1] = copy.tag;
    u.reals[1] = copy.real;
    return (u.all >> 7) + (u.all >> 40) + copy.half + copy.flag + (p.x << 3);
}

int main(void) {
    for (int n = 0; n < 4; n++) {
        jumps(n), expressions(n), cleanup_on_exits(n), variadic(2, n, 9);
        unsigned sum = pieces(returned_from_a_block(n), n);
        sum += returned_in_memory(n).words[0];
        printf("%u %u\n", total, sum);
    }
}
