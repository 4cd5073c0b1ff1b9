#include <stdio.h>
#include <stdlib.h>

static unsigned table[64];

static unsigned twice(unsigned x) { return 2 * x; }

unsigned shares(const unsigned *values, int count, unsigned divisor, unsigned (*scale)(unsigned)) {
    unsigned total = 0;
    for (int i = 0; i < count; i++)
        total += scale(values[i]) / divisor;
    return total;
}

int main(int argc, char **argv) {
    unsigned *block = calloc(64, sizeof *block), total = 0;
    for (int round = 0; round < 100; round++) {
        table[round % 64] = block[round % 64] = round;
        total += shares(round % 4 ? table : block, 64, 6 + argc, twice);
    }
    printf("%u\n", total);
    free(block);
}
