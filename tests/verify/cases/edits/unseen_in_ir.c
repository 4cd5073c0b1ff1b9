// Rewrites that clang compiles to code that works.
typedef unsigned long uintptr_t;
void *memcpy(void *, const void *, unsigned long);
void *memset(void *, int, unsigned long);
void free(void *), send(void *);
double lgamma(double), log(double), exp(double);
enum { LARGEST = 2147483647 };
struct padded { char tag; int value; };
extern int signgam;
int next(int);
void use(int, int), show(const char *);
struct point { int x, y, z; };
struct row { int cells[4]; int after; } row, rows[2];
struct wrapped { float value; };
_Atomic int ready;
int data, original;
extern int other_name __attribute__((alias("original")));
const int shadowed = 1;
void (*volatile hook)(int *);
int *volatile argument;

int wrong_flag_and_data(void) { @int r = ready; return r ^ data;|return ready ^ data;@ }
double wrong_sign_of_gamma(double x) { @double l = lgamma(x); return l * signgam;|return lgamma(x) * signgam;@ }
void wrong_sum_beside_call(int a) { @int n = next(a); use(n, a + 1);|use(next(a), a + 1);@ }
int wrong_shadow(void) { static int shadowed; @int a = shadowed++; return a ^ shadowed;|return shadowed++ ^ shadowed;@ }
int wrong_alias(void) { @int a = original++; return a ^ other_name;|return original++ ^ other_name;@ }
void wrong_volatile_callee(void) { @void (*f)(int *) = hook; f(argument);|hook(argument);@ }
int wrong_extension(int x) { @int a = x++; return a ^ x;|return (__extension__ x)++ ^ x;@ }
int wrong_generic(int x) { @int a = x++; return a ^ x;|return _Generic(0, int: x)++ ^ x;@ }
void wrong_assembly(void) { @int a = next(1);|@ __asm__ volatile("" :: "r"(@a|next(1)@), "r"(next(2))); }

int wrong_past_scalar(struct point *p) { return @p->z|(&p->x)[2]@; }
int wrong_past_global(void) { @return row.after;|int *p = row.cells; return p[4];@ }
void wrong_in_two_steps(struct row *r) { @r->after = 1;|int *p = r->cells + 3; *++p = 1;@ }
int wrong_struct_as_array(struct point *p) { return @p->y|((int *)p)[1]@; }

int wrong_pun(struct wrapped w) { @int r; memcpy(&r, &w, 4); return r;|void *v = &w; int *p = v; return *p;@ }
int wrong_buffer(char *p) {
    _Alignas(4) char b[4]; memcpy(b, p, 4); @int r; memcpy(&r, b, 4); return r;|return *(int *)b;@
}
long wrong_second_order(char *a, char *e, char *p, char *q) { return (e - a) ^ (@(uintptr_t)p < (uintptr_t)q|p < q@); }
int wrong_above_null(char *p) { return @p != 0|p > (char *)0@; }
int wrong_restricted_member(struct point *restrict p, int *q, int c) {
    @|int y = p->y;@ *q = 1; int x = p->x; return c ? @p->y|y@ : x;
}

unsigned wrong_product(int c) { return c ? @3000000000u|3 * 1000 * 1000 * 1000@ : 0; }
int wrong_unused_constant(int x) { @|int unused = 1 << 40;@ return x; }
__attribute__((no_sanitize("shift"))) int wrong_unsanitised(int x) { return @(int)((unsigned)x << 2)|x << 2@; }
int wrong_enumerator(int c) { return c ? @-2147483647 - 1|LARGEST + 1@ : 0; }
int wrong_const_variable(int c) { const int top = 2147483647; return c ? @-2147483647 - 1|top + 1@ : 0; }
int wrong_length(int n, int @*a|a[n]@) { return n > 0 ? *a : 0; }
int wrong_freed(char *p, char *q) { @int same = p == q; free(p); return same;|free(p); return p == q;@ }
void wrong_padding(void) { struct padded s@; memset(&s, 0, sizeof s)| = {0}@; send(&s); }
void wrong_assigned(void) { struct padded s; @memset(&s, 0, sizeof s)|s = (struct padded){0}@; send(&s); }
void wrong_padding_behind_pointer(struct padded *p) { @memset(p, 0, sizeof *p)|*p = (struct padded){0}@; }
double wrong_errno(double x, int *p) { @double y = log(x); return y + *p;|return log(x) + *p;@ }
double wrong_two_errors(double x) { @double y = log(x); return y + exp(x);|return log(x) + exp(x);@ }
static int wait_while(int x) { for (;;) if (x < 100) return x; }
int wrong_beside_hang(int x) { @int y = wait_while(x); return y ^ (x + 1);|return wait_while(x) ^ (x + 1);@ }
static int one_if(int c) { if (c) return 1; }
int wrong_missing_result(int c) { @|int unused = one_if(c);@ return 0; }
enum side { LEFT, RIGHT };
static int sign_of(enum side s) { switch (s) { case LEFT: return -1; case RIGHT: return 1; } }
int wrong_missing_case(enum side s) { @|int unused = sign_of(s);@ return 0; }
int printf(const char *, ...);
void wrong_error_text(void) { printf("%m"); data = @1|2@; }
int *__errno_location(void);
void wrong_errno_kept(void *p) { int *e = __errno_location(), saved = *e; free(p); @*e = saved;|@ }

int right_cast_in_place(struct point *p) {
    @struct row *r = (struct row *)p; return r->after;|return ((struct row *)p)->after;@
}
void wrong_date(void) { send(@__DATE__|"Jan  1 1970"@); }
int wrong_month(void) { return @__DATE__[0] == 'F'|0@; }

int right_beside_date(int x) { show(__DATE__ " " __TIME__); return @sizeof __DATE__ + sizeof __TIME__|21@; }
int right_freed_in_loop(char **a) { char *p; while ((p = *a++) != 0) free(p); return @0|1 - 1@; }
void right_no_padding(void) { struct point s@; memset(&s, 0, sizeof s)| = {0}@; send(&s); }
double right_two_errors_respelled(double x) { return log(x) + exp(@x * 2|2 * x@); }
void right_store_of_result(int *a, int i) { @int n = next(i); a[i] = n;|a[i] = next(i);@ }
void right_respelled_beside_call(int a) { use(next(a), @a * 2|a + a@); }
int right_within_global(int i) { @return rows[1].cells[i];|int *p = rows[1].cells; return p[i];@ }
