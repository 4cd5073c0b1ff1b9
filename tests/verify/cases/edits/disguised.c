// Rewrites whose fault a name, a position or a promotion would hide.
typedef unsigned long size_t;
void *memcpy(void *, const void *, size_t), send(void *);
struct vec { int *p; int n; };
struct bf { int s : 4; };
typedef int v4 __attribute__((vector_size(16)));
int g, h;

// Order.
static int check(int c) { while (1) if (c) return 0; }
int wrong_guard_deref(int c, int *p) { @int t = check(c); return t ^ *p;|return check(c) ^ *p;@ }
int wrong_guard_vla(int c) { @int t = check(c); return t ^ sizeof(char[c]);|return check(c) ^ sizeof(char[c]);@ }
int wrong_static_twins(void) { { static int x = 1; g = x; } { static unsigned x; @unsigned t = x++; return t ^ x;|return x++^x;@ } }
extern int h2 __asm__("h");
int wrong_asm_label(void) { @int t = h = 1; return t ^ h2;|return (h = 1) ^ h2;@ }
int wrong_shadow_elem(int *a, int *q) { @int t = a[0] = 1; return t ^ q[1];|return (a[0] = 1) ^ ({int *a = q; a[1];});@ }
int wrong_override(void) { int a[1] = {@|[0] = (g = 1), @[0] = 2}; return a[0]; }

// An expression that starts where a larger one does.
void wrong_fact_cond(int *q, char *c) { @|void *a = c; void *t = (void*)q?a:a; int *p = t;@ }
void wrong_claim_cond(void *v, void *a) { @void *t = (int*)v?a:a;|int *p = a;@ }
int wrong_narrow_cond(char *p, char *q) { return (int)@p|q@?0:0; }
int right_base_cached(struct vec *v, int i) { @int *p = v->p; return p[i];|return v->p[i];@ }

// Values and lifetimes.
int wrong_for_literal_inc(void) { @return 1;|int r = 0, *p; for (;!r;r = *p) p = &(int) {1}; return r;@ }
static int rb(_Bool *p) { return *p; }
int wrong_bool_memcpy(char *c) { @return *c&1;|_Bool b; memcpy(&b, c, 1); return rb(&b);@ }
int wrong_shl_var0(int x, int n) { return n?0:@x|x<<n@; }
void wrong_bf_float(struct bf *b, float f) { b->s = @(int)|@f; }
void wrong_memcpy_type(void *p) { @int|float@ t = 0; memcpy(p, &t, 4); }
void right_copy_store(void *p, unsigned v) { @*(unsigned*)p = v|memcpy(p, &v, 4)@; }

// Calls.
static int nr(int x) { if (x) return 1; } int (*nrp)(int) = nr;
int wrong_noret_ptr(int x) { @nrp(x);|int t = nrp(x);@ return 0; }
int wrong_noret_star(int x) { @nr(x);|int t = (*nr)(x);@ return 0; }
static int nr2(int x) { if (x) return 1; }
int wrong_noret_stmt(int x) { @nr2(x);|int t = ({ l: nr2(x); });@ return 0; }
static int kr(a) long a; { return 1; }
int wrong_knr(void) { return kr(@1L|1@); }

// The stack.
int wrong_alloca_const(void) { @|size_t n = 1<<28; char *b = __builtin_alloca(n); b[0] = 1;@ return 0; }
void wrong_align_drop(void) { @_Alignas(16)|@ char b[16]; send(b); }
void wrong_align_typedef(void) { typedef char A[16] __attribute__((aligned(16))); @A b|char b[16]@; send(b); }
int wrong_align_vec(v4 v) { @_Alignas(16)|@ int b[4]; *(v4*)b = v; return b[g&3]; }
int wrong_align_num(void) { @return 0;|char b[16]; return (size_t)b&15;@ }
int wrong_align_promoted(v4 v) { @_Alignas(16)|@ int b[4]; *(v4*)b = v; return (*(v4*)b)[0]; }
