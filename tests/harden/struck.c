/* Each case fills some memory, flips a bit of its first copy, and prints a sum that is 28 without the flip. */
#include <burnish.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These are in a library. */
extern int exported[8];
int *take(int count), *fill(int *cells), sum(const int *cells);

extern unsigned long __burnish_corrected;
struct record { int cells[40]; } live, backup, packet, *volatile sent = &packet;

/* Stands for a particle. The compiler does not take the offset in a file for an address. */
__attribute__((noinline)) static void *strike(void *at) {
  int memory = open("/proc/self/mem", O_RDWR);
  char byte;
  if (pread(memory, &byte, 1, (off_t)at) != 1 || (byte ^= 8, pwrite(memory, &byte, 1, (off_t)at)) != 1) exit(77);
  return at;
}

#define CASE(name, result) if (!strcmp(words[1], name)) return printf("%d", result), printf(" %lu", __burnish_corrected), 0

int main(int count, char **words) {
  int local[8], *cells, steps = 1;
  char text[8];
  CASE("exported", sum(strike(fill(exported))));
  CASE("stack", sum(strike(fill(local))));
  CASE("heap", sum(strike(fill(malloc(32)))));
  CASE("resized", (cells = strike(fill(malloc(32))), take(*(int *)calloc(count, 4)), sum(realloc(cells, 999))));
  CASE("own allocator", sum(strike(fill(take(8)))));
  CASE("struct copy", (strike(fill(live.cells)), backup = live, sum(backup.cells)));
  CASE("copy out", (strike(fill(live.cells)), *sent = live, sum(sent->cells)));
  CASE("library read", (sprintf(text, "%d", 26 + count), strike(text + 1), atoi(text)));
  CASE("duplicate", atoi(strike(strdup(count ? "28" : ""))));
  CASE("read twice", (cells = strike(fill(exported)), (sum(cells) + sum(cells + count - 2)) / 2));
  strike(fill(exported)), strike(fill(malloc(32)));
  while (!burnish_scrub(16)) steps++;
  CASE("scrubbed", steps > 4 ? 28 : 0);
}
