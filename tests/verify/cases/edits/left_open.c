// Rewrites that depend on what the standard leaves open, or leaves undefined where only GCC goes by it.
typedef unsigned long size_t;
void *malloc(size_t), *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);
void free(void *), send(void *), tick(void), use(int, int);
int get(void), strcmp(const char *, const char *), quotient(int, int) __attribute__((const));
struct row { int cells[4]; char tag; unsigned on : 1; };
struct other { int cells[4]; };
struct point { int x, y; };
struct pair { char a, b; };
struct flags { unsigned char a : 1, b : 1; };
typedef struct { int v; } First;
typedef struct { int v; } Second;
union number { int whole; unsigned natural; };
typedef int lanes __attribute__((vector_size(8), aligned(4)));
typedef unsigned unsigned_lanes __attribute__((vector_size(8)));
int counter;

// Unused comparisons.
void wrong_unused_order(char *p, char *q) { @|int less = p < q;@ }
void wrong_unused_test_after_free(char *p) { free(p); @|int is_null = !p;@ }

// The type of an access.
int wrong_element(struct row *r, struct row *s) { int *p = r->cells; return s->cells[0] ^ @p|r->cells@[1]; }
char wrong_character(struct row *r) { char *p = &r->tag; return @*p|r->tag@; }
int wrong_untagged(void *v) { First *a = v; Second *b = v; return @a|b@->v ^ b[1].v; }
int wrong_union(union number *u) { int t; @memcpy(&t, u, 4)|t = u->whole@; return t ^ u[1].whole; }
int wrong_copy_before_store(struct point *p) { struct point t; @memcpy(&t, p, 8)|t = *p@; p->x = 1; return t.y; }
int wrong_copy_after_call(struct point *p) { struct point t = *p; use(t.x, 0); @memcpy(&t, p, 8)|t = *p@; return t.y; }
int wrong_copy_after_store(struct point *p, float *f) {
    struct point t = *p, u; *f = 1; @memcpy(&u, p, 8)|u = *p@; return t.x ^ u.x;
}
int wrong_element_after_store(struct row *r, struct other *o) {
    int *p = r->cells, a = r->cells[0]; o->cells[0] = 2; return a ^ @*p|r->cells[0]@;
}
void wrong_copy_in(struct point *p, struct point *q) { struct point t = *q; @memcpy(p, &t, 8)|*p = t@; }
void take(struct point);
void wrong_argument(struct point *p, struct point *q) { struct point t; take(*q); @memcpy(&t, p, 8); take(t)|take(*p)@; }
int wrong_vector(int *a, lanes *q) { lanes t = *q; @memcpy(&t, a, 8)|t = *(lanes *)a@; return t[0]; }
void wrong_types_left(int *a, float *f) { @*a = 0; *f = 0;|*f = 0; *a = 0;@ }
int wrong_shadowed_tag(struct point *p) { @|struct point { int x, y; };@ return ((struct point *)p)->x; }
void wrong_no_struct(struct point *p, int n) { if (p) { struct point *e = p + n; @|int *q = &e->x;@ } }
void wrong_no_row(int (*a)[4]) { @|int *q = *a;@ }
void wrong_no_union(union number *u) { @|int *q = &u->whole;@ }
static int cell(struct row *r, int i) { return r->cells[i]; }
struct row global;
int right_global_to_helper(int i) { return @global.cells[i]|cell(&global, i)@; }
int right_member_cached(struct row *r) { @return r->tag ? r->tag : r->on;|char t = r->tag; return t ? t : r->on;@ }
int right_untagged_hoisted(First *a) { @return a->v > 1 ? a->v : 0;|int v = a->v; return v > 1 ? v : 0;@ }
static void copy(struct point *to, const struct point *from) { *to = *from; }
int right_copy_in_helper(struct point *p) { struct point t; @t = *p|copy(&t, p)@; return t.x; }
void right_vectorised(int *a) { @a[0] ^= 1; a[1] ^= 1;|*(lanes *)a ^= 1;@ }

// What has not been set.
int wrong_member_of_copied(struct point *p) { struct point s; s.x = 1; @|int unused = s.y;@ *p = s; return 0; }
int wrong_unset_element(int i) { int a[2]; a[0] = 1; @|int unused = a[1];@ return a[0]; }
int wrong_unset_in_memory(int i) { int a[2]; a[i] = 1; @|int unused = a[!i];@ return a[i]; }
static int y_of(struct point *p) { return p->y; }
int wrong_unset_in_helper(void) { struct point s; s.x = 1; @|y_of(&s);@ return s.x; }
int *wrong_unset_in_block(void) { int *p = malloc(4); @|if (p) { int unused = *p; }@ return p; }
int wrong_unset_character(struct pair *p) { struct pair s; s.a = 1; @|char unused = s.b;@ *p = s; return 0; }
int wrong_unset_bit_field(void) { struct flags s; s.a = 1; @|int unused = s.b;@ return s.a; }
int wrong_unset_struct(void) { @|struct point s, t = s;@ return 0; }
int wrong_excused_by_unset(int c) { int a[2]; if (c) a[0] = 1; int t = a[0]; return @c|c + !c@; }
struct point right_set_on_both_arms(int c) { struct point s; if (c) s.x = @1|2 - 1@; else s.x = 0; s.y = 0; return s; }

// Dead pointers, and pointers as numbers.
void wrong_copied_after_call(char *p) { send(p); @|char *q = p;@ }
static void ignore(char *p) {}
void wrong_passed_after_call(char *p) { send(p); @|ignore(p);@ }
void wrong_discarded_after_call(char *p) { send(p); @|(void)p;@ }
static void clear(int *p) { *p = 0; }
static void drop(char *p) { free(p); }
static void drop_later(char *p) { drop(p); }
void wrong_copied_after_callee(char *p) { drop_later(p); @|char *q = p;@ }
inline void maybe_drop(char *p) {}
void wrong_copied_after_inline(char *p) { maybe_drop(p); @|char *q = p;@ }
void wrong_copied_after_release(char *p, _Atomic int *held) { *held = 0; @|char *q = p;@ }
void wrong_read_after_call(char **a) { tick(); @(void)*(long *)a;|char *p = *a;@ }
void wrong_row_for_whole(int c, int (*p)[2]) { send(*p); send(@c ? *p : (int *)p|*p@); }
static int *leak(void) { int x, *p = &x; return p; }
void wrong_kept_from_callee(void) { @|int *q =@ leak(); @|int *r = q;@ }
void right_copied_after_harmless_callee(int *p, int *q) { clear(p); @|int *r = q;@ }
void right_copied_after_read(char **a) { tick(); char *p = *a; @|ignore(p);@ }
static int complain(int c, int *p) { if (c) { tick(); return -1; } return *p = 0; }
int right_helper_with_error_path(int c, int (*p)[2]) {
    int n = 0;
    @if (c) { tick(); return -1; } n = 0;|if (complain(c, &n) < 0) return -1;@
    send(&(*p)[1]);
    return n;
}
void right_needless_test(char *to, char **from, unsigned *n) {
    if (*n < 2 && (tick(), !*n)) return;
    @if (*n)|@ memcpy(to, *from, *n);
}
void wrong_needed_test(char *to, char **from, unsigned *n) {
    if (*n < 2) tick();
    @if (*n)|@ memcpy(to, *from, *n);
}
void right_helper_after_call(int *p) { tick(); @*p = 0|clear(p)@; }
unsigned wrong_narrowed(char *p) { return (unsigned)@(size_t)|@p; }
int wrong_through_number(int *p, int *q) { return @*q|*(int *)((size_t)p + ((size_t)q - (size_t)p))@; }
void wrong_restrict_assigned(int *restrict p, int *restrict q) { @|p = q;@ *@q|p@ = 1; }

// Beside a call that may not return.
static int check(int c) { while (1) if (c) return 0; }
void wrong_comparison(int c, char *p, char *q) { @int t = check(c);|@ use(@t|check(c)@, p < q); }
void wrong_conversion(int c, void *v) { @int t = check(c);|@ use(@t|check(c)@, !(int *)v); }
void wrong_const_function(int c) { @int t = check(c);|@ use(@t|check(c)@, quotient(1, c)); }
int wrong_operands_to_arguments(void) { @return get() - get();|int minus(int, int); return minus(get(), get());@ }
void wrong_loop_may_end(void) { @for (;;)|const int on = 1; while (on)@ ; }

// What clang's IR has one choice for.
int wrong_sign_bit(double x) { return @!!|@__builtin_signbit(x); }
int right_sign_bit_tested(double x) { @return __builtin_signbit(x) != 0;|return !!__builtin_signbit(x);@ }
int wrong_folded_comparison(void) { return @-1|strcmp("a", "c")@; }
int wrong_literals_compared(void) { return @1|"a" == "a"@; }
double wrong_sign_of_nan(void) { return @__builtin_nan("")|0.0 / 0.0@; }
int wrong_constant_test(void) { return @1|__builtin_constant_p("a")@; }
int wrong_alignment(void) { int x __attribute__((aligned(8))); return @8|__alignof__(x)@; }
int wrong_type_of_bit_field(struct row *r) { return @1|_Generic(r->on, unsigned: 1, default: 0)@; }
float wrong_half_precision(float x) { return @x|(_Float16)1 * x@; }

// Vectors.
void wrong_lane(lanes v, int i) { @|v[i] = 0;@ }
void wrong_lanes_shifted(unsigned_lanes v, unsigned_lanes n) { @|v >>= n;@ }
void wrong_zeros_counted(unsigned x) { @|int unused = __builtin_clz(x);@ }
int wrong_first_bit(int x) { return @__builtin_ffs(x)|x ? __builtin_ffs(x) : 1@; }

// The stack.
struct tree { struct tree *left, *right; };
int wrong_recursion_grows(struct tree *t) { @|char b[16]; b[0] = 0;@ return t && wrong_recursion_grows(t->left); }
static int padded(int x) { @|int b[64]; b[0] = x; x = b[0];@ return x; }
int wrong_helper_of_recursion(int n) { return n ? wrong_helper_of_recursion(padded(n) - 1) : 0; }
int right_recursion_with_local(struct tree *t) { @|struct tree *u = t;@ return t && right_recursion_with_local(@t|u@->left); }
int wrong_many_small_arrays(int x) { @|int a[1000], b[1000]; a[0] = b[0] = x;@ return x; }

// The type of a variable whose address other code gets.
void wrong_local_type(void) { @int|float@ x; send(&x); }
void wrong_local_member(void) { struct { @|volatile@ int a; } s; send(&s); }
long wrong_same_size(void) { @long|long long@ x; void *v = &x; long *p = v; *p = 1; return *p; }
void *wrong_static_type(void) { static @long|long long@ x; return &x; }
void right_local_renamed(void) { struct point @s|t@; send(&@s|t@); }

// The rest of Annex J.
int wrong_literals_shared(void) { @return 1;|const char *a = "q", *b = "q"; return a == b;@ }
int wrong_initialiser(void) { int a[2] = {1, @1|a[0]@}; return a[1]; }
int wrong_unsigned_step(int *p, long n) { return @p[-n]|*(p - (size_t)n)@; }
int right_step_back(int *p, unsigned n) { return @p[-(long)n]|*(p - (size_t)n)@; }
int wrong_wide_index(int *p, __int128 n) { return p[@(long)|@n]; }
void wrong_no_function(void (*f)(void)) { @|void (*g)(void) = *f;@ }
int wrong_bypassed(int c) { @|switch (c) { int y; case 1: c = y; }@ return 0; }
void wrong_overlap(int *p, char *c) { @int t = *c; *p = t;|*p = *c;@ }
int wrong_store_of_another_type(int *p, float *f) { @int a = *p;|@ return @a|*p@ + !(*f = 0); }
int right_two_members(struct point *p) { @int t = p->x;|@ return @t|p->x@ ^ (p->y = 1); }
int wrong_function_aligned(void) { return @0|(size_t)y_of & 1@; }

// Declarations that change while bodies do not.
void promising(void) @|__attribute__((leaf))@;
void wrong_callee_promises(void) { promising(); }
extern int outside[@4|8@];
int wrong_length_declared(void) { return outside[0]; }
void reading(@|const@ char *);
void wrong_callee_requalified(char *p) { reading(p); }
struct @__attribute__((packed))|@ loose { int a; };
void wrong_alignment_raised(void *v) { struct loose *p = v; }
union same { int whole; };
typedef union @number|same@ Chosen;
int wrong_union_renamed(void *v) { union number *a = v; union same *b = v; return ((Chosen *)v)->whole; }
