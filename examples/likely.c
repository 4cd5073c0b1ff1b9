/* Things that nearly always hold. Try `burnish analyze likely` and `burnish cc -O3 -Rburnish` on it. */
#include <stdio.h>
#include <stdlib.h>

struct node {
  unsigned key;
  struct node *next, *previous;
};

static unsigned front[256], back[256];

__attribute__((noinline)) static unsigned scramble(unsigned seed) {
  for (int i = 0; i < 24; i++)
    seed = (seed ^ seed >> 7) * 2654435761u + i;
  return seed;
}

__attribute__((noinline)) static void stir(unsigned *out, const unsigned *in, int n) {
  unsigned seed = 1;
  for (int i = 0; i < n; i++) {
    out[i % 256] = in[i % 256] + scramble(seed);
    if (i % 1000 == 999)
      seed += out[i % 256];
  }
}

__attribute__((noinline)) static unsigned checksum(const unsigned *words, unsigned modulus) {
  unsigned sum = 0;
  for (int i = 0; i < 256; i++)
    sum += words[i] % modulus;
  return sum;
}

static struct node *collect(int n, int both_ways) {
  struct node *head = NULL;
  for (int i = 0; i < n; i++) {
    struct node *new = calloc(1, sizeof *new);
    back[i % 256] += i;
    new->key = checksum(back, 1009);
    new->next = head;
    if (both_ways && head)
      head->previous = new;
    head = new;
  }
  return head;
}

int main(int argc, char **argv) {
  for (int round = 0; round < 9; round++)
    stir(back, round == 4 ? back : front, 1000000);
  unsigned sum = checksum(front, argc + 1);
  for (struct node *each = collect(100000, 0); each; each = each->next)
    sum += each->key;
  printf("%u\n", sum);
}
