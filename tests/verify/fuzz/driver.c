/* Runs the old and the new function of each pair on the same inputs, and prints the first input on which the old one is
   well defined and the new one is not, or differs. The pairs come from the file that PAIRS names. */
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

enum { TRIALS = 128, CELLS = 4, MOST_BLOCKS = 64 };
enum ending { RETURNS, UNDEFINED, TOO_LONG };

static sigjmp_buf escape;
static unsigned long long trace;
static unsigned long long state;
static int has_failed, requests, failing_request, order;
static void *blocks[MOST_BLOCKS];

static unsigned draw(unsigned below) {
    state = (state ^ state >> 29) * 6364136223846793005ull + 1442695040888963407ull;
    return (state >> 33) % below;
}

static int number(void) {
    static const int edges[] = {-1, -1, -2, -3, -7, 31, 33, 40, 63, 127, 128, 255, 256, 65536, 1 << 30, INT_MAX, INT_MIN};
    return draw(2) ? (int)draw(6) : edges[draw(sizeof edges / sizeof *edges)];
}

static void observe(long long value) { trace = (trace ^ value) * 1099511628211ull + 1; }

static void *checked_malloc(size_t size) {
    if (requests++ == failing_request || requests > MOST_BLOCKS) {
        errno = ENOMEM;
        return NULL;
    }
    return blocks[requests - 1] = memset(malloc(size), 0xa5, size);
}

static void *checked_calloc(size_t count, size_t size) {
    void *block = checked_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

static void checked_free(void *block) {
    if (!block) return;
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i] == block) {
            blocks[i] = NULL;
            free(block);
            return;
        }
    siglongjmp(escape, 1 + UNDEFINED);
}

/* The standard fixes only the sign. */
static int any_memcmp(const void *a, const void *b, size_t size) {
    int sign = memcmp(a, b, size);
    return sign < 0 ? -order : sign > 0 ? order : 0;
}

#define malloc checked_malloc
#define calloc checked_calloc
#define free checked_free
#define memcmp any_memcmp
struct item;
struct side {
    int (*function)(int, int, int *, int *, float *, struct item *);
    int *counter;
    const char **name;
    const int *table;
};
#include PAIRS
#undef malloc
#undef calloc
#undef free

int event(int value) {
    observe(value);
    return number();
}

void use(int *pointer) {
    observe(*pointer);
    *pointer = number();
}

void visit(struct item *item) { observe(item->link ? *item->link : -1); }

void __asan_on_error(void) { has_failed = 1; }

const char *__asan_default_options(void) {
    return "halt_on_error=0:suppress_equal_pcs=0:symbolize=0:print_legend=0:print_summary=0:detect_leaks=0:"
           "detect_stack_use_after_return=1:handle_segv=0:handle_sigfpe=0:malloc_context_size=0";
}

static void on_signal(int signal) { siglongjmp(escape, 1 + (signal == SIGVTALRM ? TOO_LONG : UNDEFINED)); }

struct behaviour {
    enum ending ending;
    unsigned long long trace;
    int leaks;
};

static void call(const struct side *side, int *first, int *second, struct item *item) {
    int x = number(), y = number(), *q = draw(3) ? second : first;
    float *r = (float *)(draw(2) ? first : second);
    for (int i = 0; i < CELLS; i++) first[i] = number(), second[i] = number();
    *item = (struct item){1, number(), NULL};
    failing_request = draw(4) ? -1 : (int)draw(2);
    order = 1 + draw(3);
    errno = 0;
    fesetround(FE_TONEAREST);
    observe(side->function(x, y, first, q, r, item));
    observe(errno), observe(fegetround());
    for (int i = 0; i < CELLS; i++) observe(first[i]), observe(second[i]), observe(side->table[i]);
    for (const char *letter = *side->name; *letter; letter++) observe(*letter);
    observe(*side->counter), observe(item->tag), observe(item->value), observe(item->link != NULL);
}

static struct behaviour run(const struct side *side, int trial) {
    int *first = malloc(CELLS * sizeof(int)), *second = malloc(CELLS * sizeof(int)), counter = *side->counter;
    struct item *item = malloc(sizeof *item);
    state = trial, trace = has_failed = requests = 0;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    int jumped = sigsetjmp(escape, 1);
    if (!jumped) call(side, first, second, item);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    struct behaviour seen = {has_failed ? UNDEFINED : jumped ? jumped - 1 : RETURNS, trace, 0};
    for (int i = 0; i < MOST_BLOCKS; i++) {
        seen.leaks += blocks[i] && blocks[i] != item->link;
        free(blocks[i]);
        blocks[i] = NULL;
    }
    *side->counter = counter;
    free(first), free(second), free(item);
    return seen;
}

static const char *difference(struct behaviour old, struct behaviour new) {
    if (old.ending != RETURNS || new.ending == TOO_LONG) return NULL;
    if (new.ending == UNDEFINED) return "only the new code has undefined behaviour";
    if (new.trace != old.trace) return "what the caller sees differs";
    return new.leaks > old.leaks ? "the new code leaks" : NULL;
}

int main(void) {
    static const int signals[] = {SIGILL, SIGTRAP, SIGSEGV, SIGBUS, SIGFPE, SIGVTALRM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (size_t pair = 0; pair < sizeof pairs / sizeof *pairs; pair++)
        for (int trial = 0; trial < TRIALS; trial++) {
            struct behaviour old = run(&pairs[pair][0], trial), new = run(&pairs[pair][1], trial);
            const char *found = difference(old, new);
            if (found) printf("%zu %s, on input %d of driver.c\n", pair, found, trial);
            if (found || old.ending == TOO_LONG || new.ending == TOO_LONG) break;
        }
}
