/* Memory is written in ways that no store shows. The scrub at the end finds any copy that was left behind. */
#define _GNU_SOURCE
#include <burnish.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))
extern unsigned long __burnish_corrected;
typedef int Lanes __attribute__((vector_size(16)));

/* These are not hardened. */
void plain_set(int *cell), plain_set_named(void), plain_follow(int **cell), plain_call(void (*)(int *));
int named, by_assembly;

APART static void show(const void *at, size_t size) {
  unsigned hash = 0;
  while (size--) hash = hash * 31 + ((const unsigned char *)at)[size];
  printf("%x\n", hash);
}

APART static int peek(const int *cell) { return *cell; }
APART static void poke(int *cell) { *cell += 3; }
APART BURNISH_EXEMPT static int exempt(int *cell) { int own[4] = {*cell = 6}; return peek(own); }
static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }

APART static void other_code(int n) {
  static int given, followed, sorted[4] = {3, 1, 2}, exempted, replicated[2], *link = &followed;
  plain_set(&given), plain_set_named(), plain_follow(&link), plain_call(poke), qsort(sorted, 4, sizeof(int), order);
#ifdef __x86_64__
  __asm__ volatile("movl $5, by_assembly(%%rip)" ::: "memory");
#endif
  poke(&replicated[n]), printf("%d\n", exempt(&exempted));
  printf("%d %d %d %d %d %d %d\n", given, named, followed, sorted[n], exempted, by_assembly, peek(&replicated[n]));
}

APART static void library(int n) {
  static char text[40], line[16], block[16];
  int ends[2], number, length;
  char *rest;
  snprintf(text, 6, "%d%s", 1234 * n, "cut off"), strcat(text, "and"), strncat(text, "more", n);
  sprintf(text + 12, "%s%n", "counted", &length), strncpy(text + 24, "pad", 8), memmove(text + n, text, 20);
  sscanf("42", "%d", &number), number += strtol(text, &rest, 10);
  pipe(ends), write(ends[1], "one\ntwo\nthree", 13), close(ends[1]), read(ends[0], line + 8, 2);
  FILE *file = fdopen(ends[0], "r");
  fgets(line, 8, file), fread(block, 4, 4, file), read(-1, block, 8);
  printf("%d %d %c\n", number, length, *rest), show(text, 40), show(line, 16), show(block, 8);
}

/* Each call is given a limit that is larger than its buffer, and stops short of it. */
APART static void generous_limits(int n) {
  static char joined[8], word[4] = "abc", line[8], filled[3], field[3];
  char letter = 'a' + n;
  wchar_t wide;
  FILE *file = tmpfile();
  word[n] = letter, strncat(joined, &letter, 1), mbtowc(&wide, word + 2, 16);
  fputs("ab\n", file), rewind(file), fgets(line, 1 << 20 * n, file), readlink("/", word, 1 << 20 * n);
  pread(fileno(file), filled, 99 * n, 0), sscanf("x", "%99999c", field);
  printf("%s %d %s %c %c\n", joined, wide, line, filled[n], field[n - 1]);
}

APART static void spelled_addresses(int n) {
  static int in_digits, divided;
  char text[16], *digits = "0123456789abcdef";
  uintptr_t address = 0;
  for (int i = 0; i < 16; i++) text[i] = digits[(uintptr_t)&in_digits >> 4 * i & 15];
  for (int i = 15; i >= 0; i--) address = 16 * address + (strchr(digits, text[i]) - digits);
  *(int *)address = 4, *(int *)ldiv((long)&divided, n).quot = 5;
  printf("%d %d\n", peek(&in_digits), peek(&divided));
}

APART static char digit(int value) { return "0123456789abcdef"[value]; }

APART static void addresses_from_constant_tables(int n) {
  static int by_call, by_pairs, by_strings;
  static const char *names[] = {"0", "1", "2", "3"};
  char first[17] = "", second[65] = "", third[33] = "";
  for (int i = 0; i < 16; i++) first[15 - i] = digit((uintptr_t)&by_call >> 4 * i & 15);
  for (int i = 0; i < 32; i++) memcpy(second + 62 - 2 * i, "00011011" + 2 * ((uintptr_t)&by_pairs >> 2 * i & 3), 2);
  for (int i = 62 * n; i >= 0; i -= 2) strcat(third, names[(uintptr_t)&by_strings >> i & 3]);
  *(int *)strtoul(first, 0, 16) = 6, *(int *)strtoul(second, 0, 2) = 7, *(int *)strtoul(third, 0, 4) = 8;
  printf("%d %d %d\n", by_call, by_pairs, by_strings);
}

APART static int look_up(const char *table, int index) { return table[index]; }

APART static void addresses_from_any_table(int n) {
  static int cast, scanned;
  char values[128], text[20], *digits = "0123456789abcdef";
  uintptr_t address = 0;
  void *pointer;
  for (int i = 0; i < 16; i++) values[digits[i]] = i;
  sprintf(text, "%p", &cast);
  for (char *at = text + 2 * n; *at; at++) address = 16 * address + look_up(values, *at);
  *(int *)address = 9;
  char spelled[17] = "";
  for (int i = 0; i < 16; i++) spelled[15 - i] = look_up(digits, (uintptr_t)&scanned >> 4 * i & 15);
  sscanf(spelled, "%p", &pointer), *(int *)pointer = 10;
  printf("%d %d\n", cast, scanned);
}

APART static void addresses_rebuilt_as_bytes(int n) {
  static int from_text, enciphered;
  char values[128], text[20], successors[256];
  int *pointer, *deciphered, *plain = &enciphered;
  for (int i = 0; i < 16; i++) values["0123456789abcdef"[i]] = i;
  sprintf(text, "%016lx", (long)&from_text);
  for (int i = 0; i < 8 * n; i++)
    ((char *)&pointer)[7 - i] = 16 * look_up(values, text[2 * i]) + look_up(values, text[2 * i + 1]);
  *pointer = 11;
  for (int i = 0; i < 256; i++) successors[i] = i + n;
  for (int i = 0; i < 8 * n; i++) ((char *)&deciphered)[i] = look_up(successors, ((unsigned char *)&plain)[i]) - 1;
  *deciphered = 12;
  printf("%d %d\n", from_text, enciphered);
}

void plain_spell(char);

APART static void addresses_sent_as_text(int n) {
  static int cell, by_environment;
  char text[20], *at = text;
  sprintf(text, "%p", &cell), cell = n;
  do plain_spell(*at);
  while (*at++);
  char handle[20];
  sprintf(handle, "%p", &by_environment), setenv("HANDLE", handle, 1);
  *(int *)strtoul(getenv("HANDLE"), 0, 16) = 13;
  printf("%d %d\n", peek(&cell), peek(&by_environment));
}

APART static void addresses_that_the_library_gives_back(int n) {
  static int in_line, in_memory, in_block, in_bytes, in_command;
  char *line = 0, *block, memory[20];
  size_t size;
  int *cell, *sent = &in_bytes;
  FILE *file = tmpfile(), *stream = fmemopen(memory, sizeof memory, "w");
  fprintf(file, "%p", &in_line), rewind(file), getline(&line, &size, file), sscanf(line, "%p", &cell), *cell = n;
  fprintf(stream, "%lu", (long)&in_memory), fclose(stream), *(int *)atol(memory) = n;
  asprintf(&block, "%p", &in_block), *(int *)strtoul(block, 0, 16) = n;
  stream = open_memstream(&block, &size), fwrite(&sent, sizeof sent, n, stream), fclose(stream);
  **(int **)block = n;
  char command[30];
  long echoed;
  sprintf(command, "echo %ld", (long)&in_command), fscanf(popen(command, "r"), "%ld", &echoed), *(int *)echoed = n;
  printf("%d %d %d %d %d\n", peek(&in_line), peek(&in_memory), peek(&in_block), peek(&in_bytes), peek(&in_command));
}

/* The "C" locale has no such wide character. */
APART static void failure_after_a_zero(int n) {
  static char text[9] = "zzzzzzzz";
  int result = sprintf(text, "a%cbc%lc", 0, 0x100 * n);
  printf("%d %d\n", result, text[n + 1]);
}

APART static int first_number(int n) {
  char unterminated[4] = {'1', '0' + n, ',', '5'};
  return atoi(unterminated);
}

APART static void heap(int n) {
  static struct { void *(*get)(size_t); void (*put)(void *); } hooks[2] = {{0}, {malloc, free}};
  char *growing = 0, *foreign, *text = strndup("duplicate", 3 + n);
  for (size_t size = 8; size < 3 << 20; size *= 3) {
    growing = realloc(growing, size), growing[size - 1] = 1, growing[0] = n;
    if (size % 9) hooks[n].put(memset(hooks[n].get(size), 7, size));
  }
  printf("%d %s\n", growing[0], text), free(growing), free(text);
  for (int round = 0; round < 3; round++) {
    char *large = round == 1 ? malloc(2 << 20) : calloc(2, 1 << 20);
    if (round != 1) show(large + 1234, 99);
    memset(large, round + n, 2 << 20), show(large + (1 << 20), 9), free(large);
  }
  posix_memalign((void **)&foreign, 64, 8), foreign[0] = 9, foreign = realloc(foreign, 99), show(foreign, 1);
}

APART static void from_one(int *cells, int count) { for (int i = 1000; i < 1000 + count; i++) cells[i] = i; }
APART static void set_relative(long *from) { *(int *)((long)from + *from) = 5; }
APART static void set_all(int count, ...) {
  va_list list;
  va_start(list, count);
  while (count--) *va_arg(list, int *) = 7;
  va_end(list);
}

APART static void addresses(int n) {
  static int cells[4], left, right, listed, tagged;
  static struct { char bytes[45]; } pool __attribute__((aligned(1)));
  static long distance;
  int *block = malloc(16);
  from_one(cells - 1000, 3 + n), from_one(block - 1000, 3 + n), show(cells, 16), show(block, 16);
  distance = (long)(n > 1 ? &left : &right) - (long)&distance, set_relative(&distance), set_all(n, &listed);
  poke((int *)(((uintptr_t)&tagged | n) & ~(uintptr_t)n));
  char *aligned = pool.bytes + n;
  while ((uintptr_t)aligned % 16) aligned += n;
  *(Lanes *)aligned += n;
  printf("%d %d %d %d\n", right, listed, tagged, *aligned);
}

static jmp_buf back;
APART static int nested(int depth, int *outer) {
  int own[2] = {*outer + 1};
  if (depth == 9) longjmp(back, *outer);
  return depth ? nested(depth + 1, own) + own[0] : 0;
}

int main(int n, char **words) {
  other_code(n), library(n), printf("%d\n", first_number(n)), heap(n), addresses(n);
  generous_limits(n), spelled_addresses(n), addresses_from_constant_tables(n), addresses_from_any_table(n);
  addresses_rebuilt_as_bytes(n), addresses_sent_as_text(n), addresses_that_the_library_gives_back(n);
  failure_after_a_zero(n);
  if (!setjmp(back)) nested(n, &n);
#ifdef __BURNISH_HARDEN__
  return !burnish_scrub(-1) || __burnish_corrected;
#endif
}
