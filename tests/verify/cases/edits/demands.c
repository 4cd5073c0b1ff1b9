// Rewrites that add or move a demand which only the source may excuse.
typedef unsigned long size_t;
char *strchr(const char *, int);
void *malloc(size_t), *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
void free(void *), send(void *), look(const void *), tick(void), note(const char *, ...);
int printf(const char *, ...), puts(const char *), next(int), atoi(const char *);
struct row { int cells[4]; int after; } row;
struct text { char name[4]; char tag, one[1], last; };
struct padded { char tag; int value; };
struct bits { unsigned char low : 3; };
struct __attribute__((packed)) tight { char tag; int value; };
union number { int whole; char low; };
struct point { int x, y; };
struct line { struct point from, to; };
struct halves { int low[4], high[4]; };
struct flags { unsigned on : 1; };
struct spaced { _Alignas(8) char tag; };
typedef int lanes __attribute__((vector_size(8)));
typedef unsigned unsigned_lanes __attribute__((vector_size(8)));
typedef int loose_lanes __attribute__((vector_size(8), aligned(1)));
int get(void), other(int);
void use(int, int, int);
enum { FIRST = 7, SECOND };
int *kept, counter;
char flag;

// A hazard that the source has too, but elsewhere.
int wrong_moved_order(void) {
    @int x = next(1) ^ next(2), t = next(1); return x & (t ^ next(2));|int t = next(1), x = t ^ next(2); return x & (next(1) ^ next(2));@
}
void wrong_moved_store(int *a, int *b, int *c) { @*a = (*b)++; int t = (*b)++; *c = t;|int t = (*b)++; *a = t; *c = (*b)++;@ }
unsigned wrong_moved_constant(int c) { if (@c|!c@) return 1 << 31; return 1u << 31; }
int wrong_moved_comparison(char *p, char *q, char *r) { return (@p < q|(size_t)p < (size_t)q@) + (@(size_t)p < (size_t)r|p < r@); }
static int counting(void) { @|counter = 1;@ return next(1); }
int wrong_moved_into_operand(void) { @counter = 1;|@ return counting() ^ next(2); }
int wrong_regrouped(void) {
    @int a = get() ^ get(); return a ^ (get() ^ get());|int a = get(); a ^= get() ^ get(); return a ^ get();@
}
void wrong_other_local(void) { int x, y; send(&x); send(&y); @int t = y; use(x, t, get());|int t = x; use(t, y, get());@ }
int wrong_other_element(int i) { int s[2] = {1, 2}, r = s[0]++ ^ s[i]; @r ^= s[1]++; return r ^ s[i];|return r ^ (s[1]++ ^ s[i]);@ }
int wrong_both_arms(int *p, int *q, int c) {
    @int a = (c ? ++*p : 0) ^ (c ? 0 : *q), b = (c ? 0 : ++*p) ^ (c ? *q : 0); return c ? a ^ b : 0;|if (!c) { ++*p; return 0; } return (c ? ++*p : 0) ^ (c ? *q : 0);@
}
void right_renamed_beside_call(void) { int @x|y@ = 0; send(&@x|y@); use(@x|y@, get(), 0); }
int right_beside_order(int x) { return next(1) ^ next(@x * 2|x + x@); }

// Past a member.
void wrong_loop(struct text *t) { char *p = t->one; for (int i = 0; i < @1|2@; i++) *p++ = 0; @t->last = 0;|@ }
void wrong_length(struct row *r) { memset(@r|r->cells@, 0, 20); }
void wrong_length_of_static(void) { memset(@&row|row.cells@, 0, 20); }
void wrong_handed_over(struct row *r) { send(@r|r->cells@); }
static void put(int *p, int i) { p[i] = 1; }
void wrong_in_helper(struct row *r) { @r->after = 1;|put(r->cells, 4);@ }
void wrong_through_memory(struct row *r) { kept = r->cells; @r->after|kept[4]@ = 1; }
char wrong_character(struct text *t) { return @t->one[0]|(&t->tag)[1]@; }
char wrong_one_element(struct text *t) { return @t->last|t->one[1]@; }
int wrong_cast_kept(struct row *r) { int *p = (int *)r; return *p ^ @r->after|p[4]@; }
int wrong_constant_index(void) { return @row.after|*(row.cells + 4)@; }
long wrong_members_subtracted(struct text *t) { t->tag = 0; return @4|&t->tag - t->name@; }
static int *first = row.cells;
int wrong_static_pointer(void) { return @row.after|first[4]@; }
void wrong_end_handed_over(struct halves *h) { send(@h->high|h->low + 4@); }
int *wrong_end_returned(struct point *p) { return @&p->y|&p->x + 1@; }
int wrong_end_chosen(struct halves *h, int c, int i) { int *p = c ? h->low : @h->high|h->low + 4@; return p[i]; }
int wrong_first_member(struct row *r) { void *v = r; int *p = v; return *p ^ @r->after|p[4]@; }
int wrong_first_struct(struct line *l) { struct point *p = (void *)l; return p->x ^ @l->to.x|p[1].x@; }
int wrong_copy_to_member(struct point *p) { struct point t; memcpy(@&t|&t.x@, p, sizeof t); return t.y; }
void wrong_variable_row(int n, char (*a)[n]) { memset(@a|a[0]@, 0, 2 * (size_t)n); }
int right_same_choice(struct halves *h, int c, int i) { int *p = c ? h->low : h->high; return @p[i] * 2|p[i] + p[i]@; }
void right_in_helper(struct row *r) { @r->cells[3] = 1;|put(r->cells, 3);@ }
void right_length(struct text *t) { @for (int i = 0; i < 4; i++) t->name[i] = 0;|memset(t->name, 0, 4);@ }
void right_same_overrun(struct row *r, size_t n, int x) { memset(r->cells, @x * 2|x + x@, n); }

// The library.
void wrong_null(char *d, char *s, size_t n) { @if (n)|@ memmove(d, s, n); }
void wrong_same(char *d, char *s) { @memmove|memcpy@(d, d, 4); }
void wrong_second_null(char *d, char *s, char *t, size_t n) { memset(d, 0, n); @if (n)|@ memmove(s, t, n); }
void right_move_for_copy(char *d, char *s, size_t n) { @memcpy|memmove@(d, s, n); }
void wrong_format(int x) { printf("%d", @x|(unsigned)x@); }
void wrong_variadic(long x) { note("", @x|(long long)x@); }
void right_format(short x) { printf("%d", @x|(int)x@); }
int wrong_pointer_type(int (*f)(int)) { return @f(1)|((int (*)(unsigned))(void *)f)(1)@; }

// Conversions of pointers, and calls through them.
static int x_of(void *v) { struct point *p = v; return p->x; }
int right_there_and_back(struct point *p) { return @p->x|x_of(p)@; }
int wrong_back_as_another(int *p) { return @*p|x_of(p)@; }
void wrong_known_on_one_path(void *v, int c) { if (c) { int *p = v; void *w = p; } @|int *q = v;@ }
void wrong_known_by_its_claim(char *c) { @|void *v = (int *)c;@ }
void wrong_other_destination(char *c, char *d) { int *q = memmove(c, d, 1); @|int *p =@ memmove(d, c, 1); }
int right_above_test_for_null(void *v) { @if (!v) return 0; int *p = v;|int *p = v; if (!p) return 0;@ return *p; }
int right_two_at_once(void *a, void *b) { @return *(int *)a < *(int *)b;|int *p = a, *q = b; return *p < *q;@ }
void wrong_before_increment(char *p) { int *a = (int *)(p + 1); @|int *b = (int *)p++;@ }
static void *allocated(size_t n) { return malloc(n); }
struct point *right_new_block(void) { return @malloc|allocated@(sizeof(struct point)); }
static int applied(int (*f)(int)) { return f(1); }
int right_callback(void) { return @next(1)|applied(next)@; }
int right_chosen_callee(int c) { return @c ? next(1) : other(1)|(c ? next : other)(1)@; }
static int (*const mistyped)(unsigned) = (int (*)(unsigned))next;
int wrong_mistyped_callee(void) { return @next(1)|mistyped(1)@; }
void wrong_vector_of_another_type(float *f, loose_lanes v) { @memcpy(f, &v, 8);|*(loose_lanes *)f = v;@ }
typedef @char|int@ unit;
void wrong_retyped(void *v) { unit *p = v; }
int wrong_restricted_rows(int (*a)[2], int (*b)[2]) { int (*@|restrict@ p)[2] = a; **p = 1; **b = 2; return **p; }

// Lifetimes and `const`.
static void release(char *p) { free(p); }
int wrong_released(char *p, char *q) { @int same = p == q; release(p); return same;|release(p); return p == q;@ }
void wrong_copied(char *p) { free(p); @|char *q = p;@ }
int wrong_dead_local(int *q) { int *p, r; { int x = 0; p = &x; send(p); @r = p == q; }|} r = p == q;@ return r; }
void wrong_later_iteration(int n) { @int x;|@ for (int i = 0; i < n; i++) { @|int x;@ x = i; send(&x); } }
void wrong_const_handed_over(void) { @|const@ int x = 1; look(&x); }
void wrong_const_found(void) { @|const@ char s[2] = "a"; *strchr(s, 'a') = 0; flag = *s; }
void wrong_const_in_initialiser(void) { @|const@ int x = (look(&x), 1); tick(); }
static int twice(const int *p) { return *p + *p; }
int right_const_read(int y) { @return y + y;|const int x = y; return twice(&x);@ }
static void drop(int *p) { *p = 0; }
int wrong_after_cleanup(void) { int *p, r; { __attribute__((cleanup(drop))) int c; int x = 1; p = &x; @r = *p; }|} r = *p;@ return r; }

// Races, alignment and padding.
int wrong_unused_read(void) { @|char unused = flag;@ return 0; }
int wrong_early_read(void) { @|int unused = counter;@ tick(); return counter; }
int wrong_packed(struct tight *t) { return @t->value|*&t->value@; }
void wrong_misaligned_pointer(void *v) { @|int *unused = v;@ }
void wrong_member_store(struct padded *p) { @memset(&p->tag, 1, 1);|p->tag = 1;@ }
void wrong_bit_field(struct bits *b) { @*(char *)b &= ~7;|b->low = 0;@ }
int wrong_padding_read(void) { @return 0;|struct padded s; memset(&s, 0, sizeof s); s.tag = 1; return ((char *)&s)[1];@ }
int wrong_rest_of_union(void) { @return 1;|union number u; u.whole = 0; u.low = 1; return u.whole;@ }
int wrong_union_initialised(void) { @return 1;|union number u = {.low = 1}; return u.whole;@ }
void wrong_second_padded(void) { struct padded a = {0}, b@; memset(&b, 0, sizeof b)| = {0}@; send(&a); send(&b); }
void wrong_padding_of_bits(void) { struct flags f@; memset(&f, 0, sizeof f)| = {0}@; send(&f); }
void wrong_padding_for_alignment(void) { struct spaced s@; memset(&s, 0, sizeof s)| = {0}@; send(&s); }
void wrong_padding_in_number(void) { struct { long double d; } s@; memset(&s, 0, sizeof s)| = {0}@; send(&s); }
void wrong_padding_behind_typedef(void) { typedef struct padded P; P a[2]@; memset(a, 0, sizeof a)| = {0}@; send(a); }
static void by_value(struct padded s) { send(&s); }
void wrong_padding_passed(void) { struct padded s; memset(&s, 0, sizeof s); @send(&s)|by_value(s)@; }
int wrong_unset_member(void) { struct point s; s.x = 1; @|int unused = s.y;@ return s.x; }
lanes wrong_signed_lanes(lanes a, lanes b) { return @(lanes)((unsigned_lanes)a + (unsigned_lanes)b)|a + b@; }
lanes right_signed_lanes(lanes a, lanes b) { return @(lanes){a[0] + b[0], a[1] + b[1]}|a + b@; }
void wrong_unused_struct(struct row *r) { @|(void)*r;@ }

// What clang folds, or leaves out of its tree.
#pragma clang diagnostic ignored "-Winteger-overflow"
int wrong_silenced(void) { return @-2147483647 - 1|2147483647 + 1@; }
int wrong_folded_assignment(int x) { return @-2147483647 - 1|(x = 2147483647) + 1@; }
int wrong_folded_call(void) { return @-2147483647 - 1|__builtin_abs(-2147483647 - 1)@; }
int wrong_folded_literal(void) { const int k = "\1"[0]; return @-2147483647 - 1|k + 2147483647@; }
int wrong_folded_address(void) { return @-2147483647 - 1|(&counter != 0) + 2147483647@; }
int wrong_folded_distance(void) { int a[2]; const int k = &a[1] - a; return @-2147483647 - 1|k + 2147483647@; }
typedef char small;
int wrong_shadowed_typedef(void) { typedef short small; return @-2147483647 - 1|(int)sizeof(small) + 2147483646@; }
int right_device_register(void) { return *(volatile int *)4096 @* 2|* (1 + 1)@ - 1; }
int right_constants(void) { const int n = SECOND * 2; return @19|n - 1 + (int)sizeof(int) * (1 << 2) / 4@; }
size_t wrong_lengths(void) { @int a = next(1), b = next(2); return sizeof(char[a][b]);|return sizeof(char[next(1)][next(2)]);@ }
static int sized(void) { int a[counter]; return sizeof a; }
static int filled(void) { int a[get()]; return 0; }
void wrong_length_read_in_helper(void) { @int n = sized();|@ use(@n|sized()@, counter++, 0); }
void wrong_length_called_in_helper(void) { @int n = filled();|@ use(@n|filled()@, counter, 0); }
int wrong_folded_statement(int x) { if (@x|!x@) { (void)(2147483647 + 1); } return x; }
void wrong_length_of_type(int n) { @|typedef int unused[n];@ }
int wrong_overridden(void) { struct row r = {@|.after = next(1), @.after = 2}; return r.after; }
#define TEXT(x) #x
#define SPELLED(x) TEXT(x)
size_t wrong_line_measured(void) { return @sizeof SPELLED(__LINE__)|6@; }
static const char built[] = __DATE__;
int wrong_date_in_variable(void) { return @built[0] == 'J'|0@; }

// Accesses that clang lets overlap anything, and GCC does not.
int wrong_struct_read(struct point *p) { struct point t; @memcpy(&t, p, sizeof *p)|t = *p@; return t.x; }
int wrong_element_read(struct point *p, int i) { struct point t; @memcpy(&t, &p[i], 8)|t = p[i]@; return t.x; }
void wrong_union_store(union { int i; unsigned u; } *u) { @memset(u, 0, 4)|u->i = 0@; }
int wrong_vector_read(void *v) { loose_lanes *p = v, t; @memcpy(&t, p, 8)|t = *p@; return t[0]; }
int wrong_other_struct(void *v) { struct row *r = v; struct halves *h = v; return @r->cells|h->low@[0]; }
int right_struct_read(struct point *p) { @return p->x ^ p->y;|struct point t = *p; return t.x ^ t.y;@ }
static int y_of(struct point *p) { return p->y; }
int right_member_by_name(struct point *p) { return @y_of(p)|p->y@ ^ y_of(p); }

// What GCC computes otherwise.
struct entry { unsigned long long frame : 40; unsigned count : 3; };
long long wrong_wide_bit_field(struct entry *e) { return @(unsigned long long)|@e->frame + 1; }
long long wrong_wide_bit_field_mended(struct entry *e) { return @|(unsigned long long)@e->frame + 1; }
long long wrong_bit_field_stepped(struct entry *e) { return @(unsigned)|@e->count++ - 5; }
long long wrong_bit_field_as_result(struct entry *e) { return @(unsigned)e->count|({ last: e->count; })@ - 5; }
void right_bit_field_stepped(struct entry *e) { @e->count += 1|e->count++@; }
long long wrong_widened_pointer(void *p) { return (unsigned __int128)@(size_t)|@p >> 64; }
int wrong_constant_if_optimised(void) { int x = 3; return __builtin_constant_p(@3|x@); }
int wrong_constant_to_clang(void) { const int x = 3; return __builtin_constant_p(@3|x@); }

// What has no row in a table.
int wrong_unknown_pragma(int *a) { @|_Pragma("GCC ivdep")@ return *a; }
int wrong_unknown_attribute(void) { int x @|__attribute__((hardbool))@ = 1; return x; }
int wrong_unknown_builtin(int *p) { return *@p|(int *)__builtin_assume_aligned(p, 4)@; }
@int|unsigned@ wrong_result_type(void) { return -1; }
int right_const_parameter(@|const@ int *p) { return *p; }
