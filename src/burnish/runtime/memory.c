/* The runtime of -fharden-memory: it compares, mends and fills the copies of memory, and keeps a heap that has copies.

   The link defines COPIES, as 2 or 3, and takes only what the program uses. Copy k of an address is k times its
   `distance` further on, and a distance of zero says that it has none. A program may have no C library, so only the heap
   calls one.

   Tasks and handlers share memory with copies only on a single core. Then MASK and RESTORE are the assembly that keeps them
   out, and OPEN_BYTES is the size of the open arena, if there is one. */

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef unsigned char byte;
typedef size_t __attribute__((may_alias)) word;

extern unsigned long __burnish_corrected;
_Noreturn void __burnish_fault(const char *place);

#define SMALL __attribute__((noinline, minsize))

/* What a comparison finds. Findings are combined by `or`. These are also in ir/redundancy.py. */
enum { EQUAL, MENDED, LOST };

#define DIFFERENCE(type, at, distance) \
  ((*(type *)(at) ^ *(type *)((at) + (distance))) | (*(type *)(at) ^ *(type *)((at) + (COPIES - 1) * (distance))))

#ifdef MASK
#define UNINTERRUPTED(...)                                    \
  {                                                           \
    size_t state;                                             \
    __asm__ volatile(MASK : "=r"(state) : : "memory");        \
    __VA_ARGS__;                                              \
    __asm__ volatile(RESTORE : : "r"(state) : "memory");      \
  }
/* The most bytes for which interrupts wait. */
#define PIECE 16
/* The writes to shared memory that have yet to reach its copies. While there are more than fit, any byte may differ. */
enum { WRITES = 4 };
static struct write {
  size_t start, size;
} writes[WRITES];
static size_t further_writes;

/* Whether there was such an entry to replace. */
static int replace(struct write old, struct write new) {
  for (int i = 0; i < WRITES; i++)
    if (writes[i].start == old.start && writes[i].size == old.size) return writes[i] = new, 1;
  return 0;
}

void __burnish_begin_write(byte *at, size_t unit, size_t most) {
  UNINTERRUPTED(further_writes += !replace((struct write){0}, (struct write){(size_t)at, unit * most}))
}

/* Start-up code may have cleared the table by this very write. */
void __burnish_end_write(byte *at, size_t unit, size_t most) {
  struct write finished = {(size_t)at, unit * most};
  UNINTERRUPTED(further_writes -= !replace(finished, (struct write){0}) && further_writes)
}

static int is_being_written(byte *at) {
  int is_inside = further_writes != 0;
  for (int i = 0; i < WRITES; i++)
    is_inside |= (size_t)at >= writes[i].start && (size_t)at - writes[i].start < writes[i].size;
  return is_inside;
}
#else
#define UNINTERRUPTED(...) { __VA_ARGS__; }
#define PIECE ((size_t)-1)
#define is_being_written(at) 0
#endif

static void adopt(byte *at, size_t distance) {
  for (int k = 1; k < COPIES; k++) at[k * distance] = *at;
}

#ifdef OPEN_BYTES
/* Other code may write any byte of the open arena but those whose bit is set. */
extern byte __burnish_open_arena[];
static byte protected[(OPEN_BYTES + 7) / 8];

static int is_open(byte *at) {
  size_t offset = (size_t)at - (size_t)__burnish_open_arena;
  return offset < OPEN_BYTES && !(protected[offset / 8] >> offset % 8 & 1);
}

void __burnish_mark_bytes(byte *at, size_t size, int is_protected) {
  for (size_t offset = (size_t)at - (size_t)__burnish_open_arena; size-- && offset < OPEN_BYTES; offset++, at++)
    UNINTERRUPTED(if (is_open(at) == is_protected) adopt(at, OPEN_BYTES), protected[offset / 8] ^= 1 << offset % 8)
}
#else
#define OPEN_BYTES 0
#define is_open(at) 0
#endif

static int vote(byte *at, size_t distance) {
  if (is_being_written(at) || !DIFFERENCE(byte, at, distance)) return EQUAL;
  /* A task's stack may lie in the open arena, and hold variables with copies of their own. */
  if (distance == OPEN_BYTES && is_open(at)) return adopt(at, distance), EQUAL;
  if (COPIES == 2) return LOST;
  byte first = at[0], second = at[distance], third = at[2 * distance];
  if (first != second && first != third && second != third) return LOST;
  at[0] = at[distance] = at[2 * distance] = first == second ? first : third;
  __burnish_corrected++;
  return MENDED;
}

/* For a byte whose copies were seen to differ. If no write explains that, it gets the value of most of them. */
SMALL static int outvote(byte *at, size_t distance) {
  int found;
  UNINTERRUPTED(found = vote(at, distance))
  return found;
}

static int are_words(byte *at, size_t distance, byte *end) {
  return !(((size_t)at | distance) % sizeof(word)) && (size_t)(end - at) >= sizeof(word);
}

/* Makes the copies of some bytes equal. */
int __burnish_repair(byte *at, size_t distance, size_t size) {
  int found = EQUAL;
  for (byte *end = at + size; distance && at != end && found < LOST; at++) {
    if (are_words(at, distance, end)) {
      byte *last = end - sizeof(word);
      while (at <= last && !DIFFERENCE(word, at, distance)) at += sizeof(word);
      if (at == end) break;
    }
    if (DIFFERENCE(byte, at, distance)) found |= outvote(at, distance);
  }
  return found;
}

static void repair_or_stop(byte *at, size_t distance, size_t size, const char *place) {
  if (__burnish_repair(at, distance, size) >= LOST) __burnish_fault(place);
}

/* A span has at most `most` units: one more than `count`, or, if that is negative, a string. */
static size_t span_size(size_t unit, size_t most, ptrdiff_t count) {
  return unit * ((size_t)count < most ? (size_t)count + 1 : most);
}

/* Repairs a span that the C library reads. */
int __burnish_compare(byte *at, size_t distance, size_t unit, size_t most, ptrdiff_t count) {
  if (!at || !distance) return EQUAL;
  if (count >= 0) return __burnish_repair(at, distance, span_size(unit, most, count));
  int found = EQUAL;
  for (; most--; at++) {
    if (DIFFERENCE(byte, at, distance) && (found |= outvote(at, distance)) >= LOST) break;
    if (!*at) break;
  }
  return found;
}

static void copy(byte *to, byte *from, size_t size) {
  byte *end = from + size;
#pragma clang loop unroll(disable)
  for (; are_words(from, to - from, end); from += sizeof(word), to += sizeof(word)) *(word *)to = *(word *)from;
#pragma clang loop unroll(disable) vectorize(disable)
  while (from != end) *to++ = *from++;
}

/* Gives the other copies a span that the C library has written. */
void __burnish_mirror(byte *at, size_t distance, size_t unit, size_t most, ptrdiff_t count) {
  if (!at || !distance) return;
  if (count < 0)
    for (count = 0; (size_t)count < most && at[count];) count++;
  for (size_t left = span_size(unit, most, count), size; left; left -= size, at += size) {
    size = left < PIECE ? left : PIECE;
    UNINTERRUPTED(for (int k = 1; k < COPIES; k++) copy(at + k * distance, at, size))
  }
}

struct region {
  byte *start;
  size_t size, distance;
};

/* Repairs the next `bytes` of the arenas, which end with an empty one, and of the heap. Returns whether that was all. */
SMALL int __burnish_scrub_regions(size_t bytes, const struct region *arenas, const struct region *heap) {
  static size_t index, done;
  while (bytes) {
    const struct region *region = arenas[index].start || !heap ? &arenas[index] : heap;
    size_t left = done < region->size ? region->size - done : 0, step = bytes < left ? bytes : left;
    repair_or_stop(region->start + done, region->distance, step, "burnish_scrub");
    done += step, bytes -= step;
    if (step < left) break;
    done = 0;
    if (!arenas[index++].start || (!arenas[index].start && !heap)) return index = 0, 1;
  }
  return 0;
}

#if defined __linux__ && defined __LP64__
/* The heap takes the second quarter of an aligned range of address space. Its copies take the next two quarters, and the
   first is for pointers that a program has moved back from their blocks. What does not fit goes to the C library, and has
   no copies.

   Each block follows a header, which holds its size, header included. A small block is freed to the quick list of its
   size, and stays there until the heap would grow. Any other joins its free neighbours, or the unused top. In its bin, a
   free block starts with the addresses of the next and the previous one, and ends with its size. */
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *mmap(void *, size_t, int, int, int, long);
int mprotect(void *, size_t, int), madvise(void *, size_t, int), getpagesize(void);
enum { PROT_NONE = 0, PROT_READ_WRITE = 3, MAP_PRIVATE_ANONYMOUS_NORESERVE = 0x4022, MADV_DONTNEED = 4 };

/* These two are also in ir/redundancy.py. */
#define HEAP_BITS 32
#define HEAP_STRIDE (QUARTER + 1344)
#define QUARTER (1ul << (HEAP_BITS - 2))
/* No page is larger than a chunk. */
#define CHUNK (1ul << 16)
#define CAPACITY (QUARTER - 2 * CHUNK)
/* A free block of this size gives its pages back. */
#define LARGE (16 * CHUNK)
enum { ALIGNMENT = 16, SMALLEST_FREE = 32, LARGEST_QUICK = 512 };
/* The flags of a header. */
enum { FREE = 1, AFTER_FREE = 2 };

#define HEADER(block) ((byte *)(block) - sizeof(word))
#define FOOTER_BEFORE(block) ((byte *)(block) - 2 * sizeof(word))
#define PREVIOUS(block) ((byte *)(block) + sizeof(word))

/* The upper bits of every address in the heap. */
size_t __burnish_heap_tag = -1;
/* As much as has ever been used. All after that is zero. */
struct region __burnish_heap = {0, 0, HEAP_STRIDE};
static size_t mapped;
/* Where the next new block would be. */
static byte *top;
static byte *quick[LARGEST_QUICK / ALIGNMENT + 1];
/* One for each power of two, and a bit for each that is not empty. */
static byte *bins[HEAP_BITS];
static size_t occupied;

static void put(byte *at, size_t value) {
  for (int k = 0; k < COPIES; k++) *(word *)(at + k * HEAP_STRIDE) = value;
}

static size_t get(byte *at) {
  if (DIFFERENCE(word, at, HEAP_STRIDE)) repair_or_stop(at, HEAP_STRIDE, sizeof(word), "the heap");
  return *(word *)at;
}

static int is_in_heap(void *block) { return (size_t)block >> HEAP_BITS == __burnish_heap_tag; }
static int is_mapped(byte *end) { return end <= __burnish_heap.start + mapped; }

SMALL static int reserve(void) {
  static int has_tried;
  if (has_tried) return 0;
  has_tried = 1;
  byte *space = mmap(0, 9 * QUARTER, PROT_NONE, MAP_PRIVATE_ANONYMOUS_NORESERVE, -1, 0);
  if (space == (byte *)-1) return 0;
  __burnish_heap_tag = ((size_t)space >> HEAP_BITS) + 1;
  __burnish_heap.start = (byte *)(__burnish_heap_tag << HEAP_BITS) + QUARTER;
  top = __burnish_heap.start + ALIGNMENT;
  return 1;
}

/* Makes at least `size` bytes of each copy accessible. */
SMALL static int grow(size_t size) {
  if (size > CAPACITY) return 0;
  size_t skew = (COPIES - 1) * (HEAP_STRIDE % CHUNK), page = getpagesize();
  size = (size + (size < CAPACITY / 2 ? size / 32 : 0) + skew + page - 1) & -page;
  for (size_t k = 0; k < COPIES; k++)
    if (mprotect(__burnish_heap.start + k * QUARTER, size, PROT_READ_WRITE)) return 0;
  mapped = size - skew;
  return 1;
}

/* Makes it the last block, if there is room. The place of the next header is a zero that ends any string. */
static int end_with(byte *block, size_t size, size_t flags) {
  size_t end = block + size - __burnish_heap.start;
  if (!is_mapped(block + size) && !grow(end)) return 0;
  if (end > __burnish_heap.size) __burnish_heap.size = end;
  top = block + size;
  put(HEADER(block), size | flags);
  return 1;
}

static size_t size_for(size_t payload) { return (payload + sizeof(word) + ALIGNMENT - 1) & -ALIGNMENT; }
static size_t size_of(byte *block) { return get(HEADER(block)) & -ALIGNMENT; }
static int bin_of(size_t size) { return 63 - __builtin_clzl(size); }

static byte *take_quick(size_t size) {
  byte *block = quick[size / ALIGNMENT];
  quick[size / ALIGNMENT] = (byte *)get(block);
  return block;
}

static void add_to_bin(byte *block, size_t size) {
  int bin = bin_of(size);
  put(HEADER(block), size | FREE);
  put(FOOTER_BEFORE(block + size), size);
  put(block, (size_t)bins[bin]);
  put(PREVIOUS(block), 0);
  if (bins[bin]) put(PREVIOUS(bins[bin]), (size_t)block);
  bins[bin] = block;
  occupied |= 1ul << bin;
}

/* Gives its size. */
static size_t take_from_bin(byte *block) {
  size_t size = size_of(block), next = get(block), previous = get(PREVIOUS(block));
  if (next) put(PREVIOUS(next), previous);
  if (previous) put((byte *)previous, next);
  else if (!(bins[bin_of(size)] = (byte *)next)) occupied &= ~(1ul << bin_of(size));
  return size;
}

/* Uses `size` of the `room` at a block, the end of which has just left its bin. */
static void split(byte *block, size_t room, size_t size, size_t flags) {
  if (room - size >= SMALLEST_FREE) {
    add_to_bin(block + size, room - size);
  } else {
    size = room;
    put(HEADER(block + size), get(HEADER(block + size)) & ~AFTER_FREE);
  }
  put(HEADER(block), size | flags);
}

static void join_neighbours(byte *block, size_t size) {
  byte *next = block + size;
  if (get(HEADER(block)) & AFTER_FREE) {
    block -= get(FOOTER_BEFORE(block));
    size += take_from_bin(block);
  }
  if (next == top) {
    top = block;
    return;
  }
  size_t header = get(HEADER(next));
  if (header & FREE) size += take_from_bin(next);
  else put(HEADER(next), header | AFTER_FREE);
  add_to_bin(block, size);
}

/* Or the heap would grow for ever under a program that frees other sizes than it asks for, as after `realloc`. */
SMALL static void join_quick_blocks(void) {
  for (size_t size = SMALLEST_FREE; size <= LARGEST_QUICK; size += ALIGNMENT)
    while (quick[size / ALIGNMENT]) join_neighbours(take_quick(size), size);
}

/* The first block of the bin of that size, if it fits; or one from a higher bin. */
static byte *fitting(size_t size) {
  int bin = bin_of(size);
  if (bins[bin] && size_of(bins[bin]) >= size) return bins[bin];
  size_t higher = occupied & -(2ul << bin);
  return higher ? bins[__builtin_ctzl(higher)] : 0;
}

/* Null if the heap has no room. A block that has never been used is zero. */
static byte *allocate(size_t payload, int *is_new) {
  if (payload > CAPACITY || (!top && !reserve())) return 0;
  size_t size = size_for(payload);
  *is_new = 0;
  if (size <= LARGEST_QUICK && quick[size / ALIGNMENT]) return take_quick(size);
  if (!is_mapped(top + size) && !fitting(size)) join_quick_blocks();
  byte *block = fitting(size);
  if (block) return split(block, take_from_bin(block), size, 0), block;
  block = top;
  *is_new = block >= __burnish_heap.start + __burnish_heap.size;
  return end_with(block, size, 0) ? block : 0;
}

void *__burnish_malloc(size_t size) {
  int is_new;
  void *block = allocate(size, &is_new);
  return block ? block : malloc(size);
}

void *__burnish_calloc(size_t count, size_t unit) {
  int is_new;
  size_t size;
  byte *block = __builtin_mul_overflow(count, unit, &size) ? 0 : allocate(size, &is_new);
  if (!block) return calloc(count, unit);
  for (int k = 0; k < COPIES && !is_new; k++) __builtin_memset(block + k * HEAP_STRIDE, 0, size);
  return block;
}

size_t strnlen(const char *, size_t), strlen(const char *);

static byte *duplicate(const char *text, size_t length) {
  byte *block = __burnish_malloc(length + 1);
  for (size_t k = 0; block && k < (is_in_heap(block) ? COPIES : 1); k++) {
    __builtin_memcpy(block + k * HEAP_STRIDE, text, length);
    block[k * HEAP_STRIDE + length] = 0;
  }
  return block;
}

void *__burnish_strdup(const char *text) { return duplicate(text, strlen(text)); }
void *__burnish_strndup(const char *text, size_t most) { return duplicate(text, strnlen(text, most)); }

/* Zeroes at least a chunk, without keeping the whole pages in it. */
SMALL static void release(byte *start, byte *end) {
  byte *first = (byte *)(((size_t)start + CHUNK - 1) & -CHUNK), *last = (byte *)((size_t)end & -CHUNK);
  if (madvise(first, last - first, MADV_DONTNEED)) first = last;
  __builtin_memset(start, 0, first - start);
  __builtin_memset(last, 0, end - last);
}

void __burnish_free(void *block) {
  if (!is_in_heap(block)) return free(block);
  size_t size = size_of(block), room = size - sizeof(word);
  for (byte *copy = block; room >= LARGE && copy < (byte *)block + COPIES * QUARTER; copy += HEAP_STRIDE)
    release(copy, copy + room);
  if (size > LARGEST_QUICK) return join_neighbours(block, size);
  put(block, (size_t)quick[size / ALIGNMENT]);
  quick[size / ALIGNMENT] = block;
}

/* Whether the block could take in what follows it. */
static int extend(byte *block, size_t size) {
  if (!is_mapped(block + size)) join_quick_blocks();
  size_t header = get(HEADER(block)), old = header & -ALIGNMENT;
  byte *next = block + old;
  if (next == top) return end_with(block, size, header & AFTER_FREE);
  if (!(get(HEADER(next)) & FREE) || old + size_of(next) < size) return 0;
  split(block, old + take_from_bin(next), size, header & AFTER_FREE);
  return 1;
}

/* Frees what follows `size`, unless that is small. What remains must be large enough to join others later. */
static void shrink(byte *block, size_t size) {
  if (size < SMALLEST_FREE) size = SMALLEST_FREE;
  if (size_of(block) <= size + LARGEST_QUICK) return;
  size_t header = get(HEADER(block)), rest = size_of(block) - size;
  put(HEADER(block), header - rest);
  put(HEADER(block + size), rest);
  __burnish_free(block + size);
}

void *__burnish_realloc(void *block, size_t size) {
  if (!block) return __burnish_malloc(size);
  if (!is_in_heap(block)) return realloc(block, size);
#ifdef __gnu_linux__
  if (!size) return __burnish_free(block), (void *)0;
#endif
  size_t room = size_of(block) - sizeof(word);
  if (size <= room) return shrink(block, size_for(size)), block;
  if (size <= CAPACITY && extend(block, size_for(size))) return block;
  byte *larger = __burnish_malloc(size);
  if (!larger) return 0;
  repair_or_stop(block, HEAP_STRIDE, room, "the heap");
  for (int k = 0; k < (is_in_heap(larger) ? COPIES : 1); k++)
    __builtin_memcpy(larger + k * HEAP_STRIDE, (byte *)block + k * HEAP_STRIDE, room);
  __burnish_free(block);
  return larger;
}
#endif
