/* Linked into a program whose IR values can be flipped. Burnish fills in the plan before each trial starts. */
#include <stdint.h>

struct {
  uint64_t occurrence; /* Flip this execution of a chosen site, counting from 1. If 0, flip by chance. */
  uint64_t bit;
  uint64_t random_state;
} __burnish_plan;

uint64_t __burnish_chosen[BURNISH_SITES]; /* The chance of a flip, times 2^63. */
uint64_t __burnish_executions[BURNISH_SITES];
uint64_t __burnish_flips;

/* SplitMix64. */
static uint64_t next_random(void) {
  uint64_t z = __burnish_plan.random_state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/* The bit to flip in the value that a site has just computed, or -1. */
int64_t __burnish_bit_to_flip(int64_t site, int64_t width) {
  uint64_t occurrence = ++__burnish_executions[site];
  if (!__burnish_chosen[site])
    return -1;
  int by_chance = !__burnish_plan.occurrence;
  if (by_chance ? next_random() >> 1 >= __burnish_chosen[site] : occurrence != __burnish_plan.occurrence)
    return -1;
  __burnish_flips++;
  return by_chance ? next_random() % width : __burnish_plan.bit;
}
