/* The runtime of -fburnish-profile-generate. docs/profiles.md describes the file that it writes.

   Every instrumented object carries a copy. All entry points are weak, so the linker picks one copy, and with it one
   set of the static variables below.

   The program's own counters are never reset, since other threads and registers may hold them. A flush adds to the
   file what each has gained since the last one. Threads that race on a counter can lose counts, but nothing else. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ENTRY __attribute__((weak, visibility("default")))
#define HEADER "burnish-profile 1"

enum {
  CANDIDATES = 6,    /* values that one watch keeps count of */
  LONGEST_GAP = 1024, /* runs between two samples */
  RARE = 64,         /* a value below one in this many runs is not written */
};

struct watch {
  uint64_t seen, runs, pairs, changes, last;
  uint32_t gap, previous_gap;
  struct candidate {
    uint64_t value, count;
  } candidates[CANDIDATES];
};

/* The objects that one dereference has reached. */
struct hit {
  struct hit *next;
  uint32_t object;
  uint64_t count, flushed;
};

/* One module's tables, as profile/probes.py defines them. Each line of `layout` starts with a letter: f names the
   function of the lines after it, and c, w or t, d, o and n describe the next counter, watch, dereference, object and
   callee. */
struct unit {
  const char *path, *layout;
  uint64_t *counters;
  int32_t *countdowns;
  void **callees;
  struct state *state;
};

struct state {
  struct state *next;
  struct unit *unit;
  char *path;
  int has_flushed;
  uint64_t *flushed;
  struct watch *watches;
  struct hit **hits;
  uint32_t first_object;
};

static struct state *states;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The runtime's own calls of malloc may reach an allocator that is itself instrumented. */
static _Thread_local int is_busy;
static const char **object_keys;
static uint32_t object_count;
static double interval, next_flush;

static void *present(void *memory) {
  if (!memory) {
    fputs("burnish: out of memory for the profile\n", stderr);
    abort();
  }
  return memory;
}

static void enter(void) {
  is_busy = 1;
  pthread_mutex_lock(&lock);
}

static void leave(void) {
  pthread_mutex_unlock(&lock);
  is_busy = 0;
}

static const char *next_line(const char *line) { return strchr(line, '\n') + 1; }
static int line_length(const char *line) { return (int)(strchr(line, '\n') - line); }

static size_t count_lines(const char *layout, const char *letters) {
  size_t count = 0;
  for (const char *line = layout; *line; line = next_line(line))
    count += strchr(letters, *line) != NULL;
  return count;
}

/* ---- Lines of the profile ---- */

struct lines {
  struct line {
    char *key;
    uint64_t count;
  } *items;
  size_t size, capacity;
};

__attribute__((format(printf, 3, 4))) static void add_line(struct lines *lines, uint64_t count, const char *format,
                                                           ...) {
  if (lines->size == lines->capacity) {
    lines->capacity = 2 * lines->capacity + 256;
    lines->items = present(realloc(lines->items, lines->capacity * sizeof *lines->items));
  }
  struct line *line = &lines->items[lines->size++];
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&line->key, format, arguments) < 0)
    present(NULL);
  va_end(arguments);
  line->count = count;
}

static void free_lines(struct lines *lines) {
  for (size_t i = 0; i < lines->size; i++)
    free(lines->items[i].key);
  free(lines->items);
}

/* A line of the layout, without its letter, as the two arguments of "%.*s". */
#define TEXT(line) line_length(line) - 1, (line) + 1

static const char *callee_line(uint64_t address) {
  for (struct state *state = states; state; state = state->next) {
    void **callee = state->unit->callees;
    if (!*callee)
      continue;
    for (const char *line = strstr(state->unit->layout, "\nn"); line && line[1]; line = strchr(line + 1, '\n'))
      if ((uintptr_t)*callee++ == address)
        return line + 1;
  }
  return NULL;
}

static void collect_watch(struct lines *lines, const char *function, const char *site, struct watch *watch) {
  struct watch taken = *watch;
  watch->runs = watch->pairs = watch->changes = 0;
  memset(watch->candidates, 0, sizeof watch->candidates);
  if (!taken.runs)
    return;
  add_line(lines, taken.runs, "%.*s\twatch\t%.*s\truns", TEXT(function), TEXT(site));
  add_line(lines, taken.pairs, "%.*s\twatch\t%.*s\tpairs", TEXT(function), TEXT(site));
  add_line(lines, taken.changes, "%.*s\twatch\t%.*s\tchanges", TEXT(function), TEXT(site));
  for (struct candidate *each = taken.candidates; each < taken.candidates + CANDIDATES; each++) {
    const char *callee;
    if (each->count * RARE < taken.runs)
      continue;
    if (*site == 'w')
      add_line(lines, each->count, "%.*s\tvalue\t%.*s\t%" PRIu64, TEXT(function), TEXT(site), each->value);
    else if ((callee = callee_line(each->value)))
      add_line(lines, each->count, "%.*s\tcallee\t%.*s\t%.*s", TEXT(function), TEXT(site), TEXT(callee));
  }
}

static void collect_hits(struct lines *lines, const char *function, const char *site, struct hit *hit) {
  for (; hit; hit = hit->next) {
    uint64_t count = hit->count;
    const char *object = hit->object ? object_keys[hit->object - 1] : "outside";
    if (count > hit->flushed)
      add_line(lines, count - hit->flushed, "%.*s\tobject\t%.*s\t%s", TEXT(function), TEXT(site), object);
    hit->flushed = count;
  }
}

/* What a unit has gained since its last flush. The first names each function, even one that has not run. */
static void collect(struct lines *lines, struct state *state) {
  const char *function = NULL;
  size_t counter = 0, watch = 0, dereference = 0;
  for (const char *line = state->unit->layout; *line; line = next_line(line)) {
    if (*line == 'f') {
      function = line;
      if (!state->has_flushed)
        add_line(lines, 0, "%.*s\tentry\t\t", TEXT(function));
    } else if (*line == 'c') {
      uint64_t count = state->unit->counters[counter], flushed = state->flushed[counter];
      if (count > flushed)
        add_line(lines, count - flushed, "%.*s\t%.*s", TEXT(function), TEXT(line));
      state->flushed[counter++] = count;
    } else if (*line == 'w' || *line == 't') {
      collect_watch(lines, function, line, &state->watches[watch++]);
    } else if (*line == 'd') {
      collect_hits(lines, function, line, state->hits[dereference++]);
    }
  }
  state->has_flushed = 1;
}

/* ---- The file. Functions that can fail give the reason, or NULL. ---- */

/* A writer replaces the file, so whoever waited for the lock on the old one must start again. */
static FILE *open_locked(const char *path) {
  for (;;) {
    struct stat held, named;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
      return NULL;
    while (flock(descriptor, LOCK_EX) && errno == EINTR)
      continue;
    if (fstat(descriptor, &held) || (!stat(path, &named) && held.st_ino == named.st_ino))
      return fdopen(descriptor, "r");
    close(descriptor);
  }
}

static const char *read_lines(FILE *file, struct lines *lines) {
  const char *problem = NULL;
  char *text = NULL;
  size_t capacity = 0;
  for (int is_first = 1; !problem && getline(&text, &capacity, file) >= 0; is_first = 0) {
    text[strcspn(text, "\r\n")] = 0;
    char *tab = strrchr(text, '\t');
    if (is_first)
      problem = strcmp(text + strspn(text, "\xEF\xBB\xBF"), HEADER) ? "it is not a profile of this version" : NULL;
    else if (tab)
      add_line(lines, strtoull(tab + 1, NULL, 10), "%.*s", (int)(tab - text), text);
    else if (*text)
      problem = "it is damaged";
  }
  free(text);
  return ferror(file) ? strerror(errno) : problem;
}

static int compare_lines(const void *first, const void *second) {
  return strcmp(((const struct line *)first)->key, ((const struct line *)second)->key);
}

static int print_lines(FILE *file, struct lines *lines) {
  qsort(lines->items, lines->size, sizeof *lines->items, compare_lines);
  fputs(HEADER "\n", file);
  uint64_t total = 0;
  for (struct line *line = lines->items, *end = line + lines->size; line < end; line++) {
    total += line->count;
    if (line + 1 == end || compare_lines(line, line + 1)) {
      fprintf(file, "%s\t%" PRIu64 "\n", line->key, total);
      total = 0;
    }
  }
  return ferror(file) | fclose(file);
}

static const char *replace_file(const char *path, mode_t mode, struct lines *lines) {
  char *target = realpath(path, NULL), *draft = NULL;
  if (!target || asprintf(&draft, "%s.XXXXXX", target) < 0)
    return strerror(errno);
  int descriptor = mkstemp(draft);
  FILE *file = descriptor < 0 || fchmod(descriptor, mode & 0777) ? NULL : fdopen(descriptor, "w");
  const char *problem = !file || print_lines(file, lines) || rename(draft, target) ? strerror(errno) : NULL;
  if (problem && descriptor >= 0)
    unlink(draft);
  free(draft);
  free(target);
  return problem;
}

static const char *merge_into(const char *path, struct lines *lines) {
  struct stat status;
  if (!stat(path, &status) && !S_ISREG(status.st_mode)) {
    FILE *device = fopen(path, "w");
    return !device || print_lines(device, lines) ? strerror(errno) : NULL;
  }
  FILE *file = open_locked(path);
  if (!file)
    return strerror(errno);
  const char *problem = fstat(fileno(file), &status) ? strerror(errno) : read_lines(file, lines);
  problem = problem ? problem : replace_file(path, status.st_mode, lines);
  fclose(file);
  return problem;
}

static void flush_to(const char *path) {
  struct lines lines = {0};
  for (struct state *state = states; state; state = state->next)
    if (!strcmp(state->path, path))
      collect(&lines, state);
  const char *problem = lines.size ? merge_into(path, &lines) : NULL;
  if (problem)
    dprintf(STDERR_FILENO, "burnish: the profile %s is left as it was: %s\n", path, problem);
  free_lines(&lines);
}

/* A program that never ends, or that ends with _exit or exec, can call this. */
ENTRY void burnish_profile_flush(void) {
  int saved = errno;
  enter();
  for (struct state *state = states; state; state = state->next)
    if (!state->next || strcmp(state->path, state->next->path))
      flush_to(state->path);
  leave();
  errno = saved;
}

/* ---- Units ---- */

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

/* What was counted before a fork is the parent's to write. */
static void forget_parent(void) {
  struct lines lines = {0};
  for (struct state *state = states; state; state = state->next)
    collect(&lines, state);
  free_lines(&lines);
  leave();
}

static void start(void) {
  const char *seconds = getenv("BURNISH_PROFILE_INTERVAL");
  interval = seconds ? atof(seconds) : 0;
  next_flush = now() + interval;
  pthread_atfork(enter, leave, forget_parent);
}

/* The program may change its folder before it ends. */
static char *absolute_path(const char *path) {
  char *folder = *path == '/' ? NULL : getcwd(NULL, 0), *whole;
  if (asprintf(&whole, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0)
    present(NULL);
  free(folder);
  return whole;
}

ENTRY void __burnish_join(struct unit *unit) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int saved = errno;
  pthread_once(&once, start);
  enter();
  const char *path = getenv("BURNISH_PROFILE_FILE"), *layout = unit->layout;
  struct state *state = present(malloc(sizeof *state));
  *state = (struct state){
      .next = states,
      .unit = unit,
      .path = absolute_path(path && *path ? path : unit->path),
      .flushed = present(calloc(count_lines(layout, "c") + 1, sizeof *state->flushed)),
      .watches = present(calloc(count_lines(layout, "wt") + 1, sizeof *state->watches)),
      .hits = present(calloc(count_lines(layout, "d") + 1, sizeof *state->hits)),
      .first_object = object_count + 1,
  };
  object_keys = present(realloc(object_keys, (object_count + count_lines(layout, "o") + 1) * sizeof *object_keys));
  for (const char *line = layout; *line; line = next_line(line))
    if (*line == 'o')
      object_keys[object_count++] = present(strndup(line + 1, line_length(line) - 1));
  unit->state = states = state;
  leave();
  errno = saved;
}

/* At exit, or when a shared library is closed. Other threads may still run, so the state is not freed. */
ENTRY void __burnish_leave(struct unit *unit) {
  burnish_profile_flush();
  enter();
  for (struct state **link = &states; *link; link = &(*link)->next)
    if (*link == unit->state) {
      *link = unit->state->next;
      break;
    }
  leave();
}

/* ---- Values ---- */

/* A newcomer must wear the weakest candidate down before it takes its place, so each count is a lower bound. */
static void vote(struct watch *watch, uint64_t value, uint64_t weight) {
  struct candidate *weakest = watch->candidates;
  for (struct candidate *each = watch->candidates; each < watch->candidates + CANDIDATES; each++) {
    if (each->value == value) {
      each->count += weight;
      return;
    }
    weakest = each->count < weakest->count ? each : weakest;
  }
  if (weakest->count > weight)
    weakest->count -= weight;
  else
    *weakest = (struct candidate){value, weight};
}

/* Gaps grow with the runs so far, and vary, so that no period in the program goes unseen. */
static uint32_t random_gap(uint64_t seen) {
  uint64_t longest = seen / 256 < LONGEST_GAP ? seen / 256 : LONGEST_GAP;
  uint64_t mixed = seen * 0x9E3779B97F4A7C15u;
  return (uint32_t)(((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9u >> 48) * (longest + 1) >> 16);
}

/* Samples come in pairs, of one run and the very next, which show how often the value changes. Each stands for the
   runs that were skipped before it. */
ENTRY void __burnish_sample(struct unit *unit, int32_t *countdown, uint64_t value) {
  *countdown = 0;
  if (!unit->state)
    return;
  struct watch *watch = &unit->state->watches[countdown - unit->countdowns];
  uint64_t weight = watch->gap + 1;
  if (watch->seen && !watch->gap) {
    watch->pairs += watch->previous_gap + 1;
    watch->changes += value != watch->last ? watch->previous_gap + 1 : 0;
  }
  vote(watch, value, weight);
  watch->last = value;
  watch->seen += weight;
  watch->runs += weight;
  watch->previous_gap = watch->gap;
  *countdown = watch->gap = watch->gap ? 0 : random_gap(watch->seen);
  if (interval > 0 && watch->gap && !is_busy && now() >= next_flush) {
    next_flush = now() + interval;
    burnish_profile_flush();
  }
}

/* ---- Objects: a shadow of memory holds, for each byte, the number of its object, or 0 ---- */

enum { PAGE_BITS = 26, ADDRESS_BITS = 48 };
#define FIRST_BYTE 0x80000000u

static void *reserve(void **place, size_t bytes) {
  void *known = __atomic_load_n(place, __ATOMIC_ACQUIRE);
  if (known)
    return known;
  void *fresh = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  present(fresh == MAP_FAILED ? NULL : fresh);
  if (__atomic_compare_exchange_n(place, &known, fresh, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    return fresh;
  munmap(fresh, bytes);
  return known;
}

static uint32_t *shadow(uint64_t address) {
  static void *directory;
  void **pages = reserve(&directory, sizeof *pages << (ADDRESS_BITS - PAGE_BITS));
  uint32_t *page = reserve(&pages[address % (1ull << ADDRESS_BITS) >> PAGE_BITS], sizeof *page << PAGE_BITS);
  return page + address % (1 << PAGE_BITS);
}

static void paint(uint64_t address, uint64_t size, uint32_t object) {
  for (uint64_t at = address, end = address + size; at < end;) {
    uint64_t left_in_page = (1 << PAGE_BITS) - at % (1 << PAGE_BITS);
    uint64_t length = end - at < left_in_page ? end - at : left_in_page;
    uint32_t *cells = shadow(at);
    for (uint64_t i = 0; i < length; i++)
      cells[i] = object;
    at += length;
  }
  if (size)
    *shadow(address) |= FIRST_BYTE;
}

ENTRY void __burnish_mark(struct unit *unit, const void *start, uint64_t size, uint32_t object) {
  if (unit->state)
    paint((uintptr_t)start, size, unit->state->first_object + object);
}

ENTRY void __burnish_free(struct unit *unit, const void *block) {
  uint32_t object = block ? *shadow((uintptr_t)block) & ~FIRST_BYTE : 0;
  (void)unit;
  for (uint64_t at = (uintptr_t)block; object; at++) {
    *shadow(at) = 0;
    object = *shadow(at + 1) == object ? object : 0;
  }
}

/* A block that is resized stays the object that it was. */
ENTRY void __burnish_allocate(struct unit *unit, const char *block, uint64_t size, uint32_t site, const void *old) {
  if (!block || !unit->state)
    return;
  uint32_t object = old ? *shadow((uintptr_t)old) & ~FIRST_BYTE : 0;
  __burnish_free(unit, old);
  size = size == UINT64_MAX ? strlen(block) + 1 : size;
  paint((uintptr_t)block, size ? size : 1, object ? object : unit->state->first_object + site);
}

ENTRY void __burnish_reach(struct unit *unit, uint32_t site, const void *address) {
  if (!address || !unit->state || is_busy)
    return;
  uint32_t object = *shadow((uintptr_t)address) & ~FIRST_BYTE;
  struct hit **hits = &unit->state->hits[site];
  for (struct hit *hit = __atomic_load_n(hits, __ATOMIC_ACQUIRE); hit; hit = hit->next)
    if (hit->object == object) {
      hit->count++;
      return;
    }
  /* The program may be inside its allocator, so these come from pages of our own. */
  static struct hit *spare, *end;
  enter();
  if (spare == end) {
    void *page = NULL;
    spare = reserve(&page, 4096 * sizeof *spare);
    end = spare + 4096;
  }
  *spare = (struct hit){*hits, object, 1, 0};
  __atomic_store_n(hits, spare++, __ATOMIC_RELEASE);
  leave();
}
