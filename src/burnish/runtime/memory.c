/* The runtime of -fharden-memory: it compares, mends and fills the copies of memory, and keeps a heap that has copies.

   The link defines COPIES, as 2 or 3, and takes only what the program uses. Copy k of an address is k times its
   `distance` further on, and a distance of zero says that it has none. Hardened code calls all this only for memory that
   no thread or handler shares, so nothing is locked. A program may have no C library, so only the heap calls one. */

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef unsigned char byte;
typedef size_t __attribute__((may_alias)) word;

extern unsigned long __burnish_corrected;
_Noreturn void __burnish_fault(const char *place);

#define SMALL __attribute__((noinline, minsize))

/* What a comparison finds. Findings are combined by `or`. These are also in ir/redundancy.py. */
enum { EQUAL, MENDED, LOST };

/* Gives a byte whose copies differ the value of most of them. */
SMALL static int outvote(byte *at, size_t distance) {
  if (COPIES == 2) return LOST;
  byte first = at[0], second = at[distance], third = at[2 * distance];
  if (first != second && first != third && second != third) return LOST;
  at[0] = at[distance] = at[2 * distance] = first == second ? first : third;
  __burnish_corrected++;
  return MENDED;
}

#define DIFFERENCE(type, at, distance) \
  ((*(type *)(at) ^ *(type *)((at) + (distance))) | (*(type *)(at) ^ *(type *)((at) + (COPIES - 1) * (distance))))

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
  for (int k = 1; k < COPIES; k++) copy(at + k * distance, at, span_size(unit, most, count));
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
/* The heap: segregated free lists, in the second quarter of an aligned range of address space. Its copies take the next
   two quarters, and the first is for pointers that a program has moved back from their blocks. A block is a word that
   holds its class, and then the payload. What does not fit goes to the C library, and has no copies. */
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *mmap(void *, size_t, int, int, int, long);
int mprotect(void *, size_t, int), madvise(void *, size_t, int);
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
/* Classes are 16 bytes apart up to 1,024, and then there are 16 for each power of two. */
enum { ALIGNMENT = 16, SMALL_BITS = 10, SMALL_CLASSES = (1 << SMALL_BITS) / ALIGNMENT, STEP_BITS = 4 };
enum { CLASSES = SMALL_CLASSES + ((HEAP_BITS - 2 - SMALL_BITS) << STEP_BITS) };

/* The upper bits of every address in the heap. */
size_t __burnish_heap_tag = -1;
struct region __burnish_heap = {0, 0, HEAP_STRIDE};
static size_t mapped;
static byte *free_blocks[CLASSES];

static size_t class_of(size_t size) {
  if (--size < 1 << SMALL_BITS) return size / ALIGNMENT;
  int bits = 63 - __builtin_clzl(size);
  return SMALL_CLASSES + ((bits - SMALL_BITS - 1) << STEP_BITS) + (size >> (bits - STEP_BITS));
}

static size_t size_of(size_t class) {
  if (class < SMALL_CLASSES) return (class + 1) * ALIGNMENT;
  size_t steps = class - SMALL_CLASSES;
  return ((1 << STEP_BITS) + steps % (1 << STEP_BITS) + 1) << (SMALL_BITS - STEP_BITS + (steps >> STEP_BITS));
}

static void put(byte *at, size_t value) {
  for (int k = 0; k < COPIES; k++) *(word *)(at + k * HEAP_STRIDE) = value;
}

static size_t get(byte *at) {
  if (DIFFERENCE(word, at, HEAP_STRIDE)) repair_or_stop(at, HEAP_STRIDE, sizeof(word), "the heap");
  return *(word *)at;
}

static int is_in_heap(void *block) { return (size_t)block >> HEAP_BITS == __burnish_heap_tag; }

SMALL static int reserve(void) {
  static int has_tried;
  if (has_tried) return 0;
  has_tried = 1;
  byte *space = mmap(0, 9 * QUARTER, PROT_NONE, MAP_PRIVATE_ANONYMOUS_NORESERVE, -1, 0);
  if (space == (byte *)-1) return 0;
  __burnish_heap_tag = ((size_t)space >> HEAP_BITS) + 1;
  __burnish_heap.start = (byte *)(__burnish_heap_tag << HEAP_BITS) + QUARTER;
  return 1;
}

/* Makes `size` bytes of each copy accessible. */
SMALL static int grow(size_t size) {
  if (size > CAPACITY || (!__burnish_heap.start && !reserve())) return 0;
  size = (size + (COPIES - 1) * (HEAP_STRIDE % CHUNK) + CHUNK - 1) & -CHUNK;
  for (size_t k = 0; k < COPIES; k++)
    if (mprotect(__burnish_heap.start + k * QUARTER, size, PROT_READ_WRITE)) return 0;
  mapped = size - (COPIES - 1) * (HEAP_STRIDE % CHUNK);
  return 1;
}

/* Makes the block at `start` the last one, if there is room for it and for a zero that ends any string. */
static int end_with(size_t start, size_t class) {
  size_t end = start + size_of(class);
  if (end >= mapped && !grow(end + 1)) return 0;
  __burnish_heap.size = end;
  put(__burnish_heap.start + start, class);
  return 1;
}

/* Null if the heap has no room. A block that has never been used is zero. */
static byte *allocate(size_t size, int *is_new) {
  if (size > CAPACITY) return 0;
  size_t class = class_of(size + sizeof(word));
  byte *block = free_blocks[class];
  *is_new = !block;
  if (block) {
    free_blocks[class] = (byte *)get(block);
    return block;
  }
  size_t start = __burnish_heap.size ? __burnish_heap.size : ALIGNMENT - sizeof(word);
  return end_with(start, class) ? __burnish_heap.start + start + sizeof(word) : 0;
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
  size_t class = get((byte *)block - sizeof(word)), room = size_of(class) - sizeof(word);
  for (byte *copy = block; room >= LARGE && copy < (byte *)block + COPIES * QUARTER; copy += HEAP_STRIDE)
    release(copy, copy + room);
  put(block, (size_t)free_blocks[class]);
  free_blocks[class] = block;
}

void *__burnish_realloc(void *block, size_t size) {
  if (!block) return __burnish_malloc(size);
  if (!is_in_heap(block)) return realloc(block, size);
#ifdef __gnu_linux__
  if (!size) return __burnish_free(block), (void *)0;
#endif
  size_t room = size_of(get((byte *)block - sizeof(word))) - sizeof(word);
  if (size <= room) return block;
  size_t start = (byte *)block - sizeof(word) - __burnish_heap.start, class = class_of(size + sizeof(word));
  int is_last = start + sizeof(word) + room == __burnish_heap.size;
  if (is_last && size <= CAPACITY && !free_blocks[class] && end_with(start, class)) return block;
  byte *larger = __burnish_malloc(size);
  if (!larger) return 0;
  repair_or_stop(block, HEAP_STRIDE, room, "the heap");
  for (int k = 0; k < (is_in_heap(larger) ? COPIES : 1); k++)
    __builtin_memcpy(larger + k * HEAP_STRIDE, (byte *)block + k * HEAP_STRIDE, room);
  __burnish_free(block);
  return larger;
}
#endif
