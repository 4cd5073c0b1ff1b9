/* The functions of old.c, rewritten. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Loop to intrinsic. */
int count_bits(uint32_t word) { return __builtin_popcount(word); }

/* Loop to library call. */
void clear(unsigned char *buffer, size_t size) {
    if (size)
        memset(buffer, 0, size);
}

/* Index to pointer. */
size_t length(const char *text) {
    const char *end = text;
    while (*end)
        end++;
    return end - text;
}

/* Branch to branchless. */
unsigned count_below(const int *values, int count, int limit) {
    unsigned below = 0;
    for (int i = 0; i < count; i++)
        below += values[i] < limit;
    return below;
}

/* A helper extracted. */
static int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

void saturate(int *samples, size_t count) {
    for (size_t i = 0; i < count; i++)
        samples[i] = clamp(samples[i], -32768, 32767);
}

/* Counting down, and a shift for a product. */
uint32_t hash(const unsigned char *data, size_t size) {
    uint32_t state = 5381;
    while (size--)
        state += (state << 5) + *data++;
    return state;
}

/* Strength reduction. */
void fill_table(unsigned *table, unsigned count, unsigned base) {
    for (unsigned i = 0; i != count; i++, base += 12)
        table[i] = base;
}

/* The test moved out of the loop. */
void adjust(unsigned *values, size_t count, int doubles) {
    if (doubles)
        for (size_t i = 0; i < count; i++)
            values[i] <<= 1;
    else
        for (size_t i = 0; i < count; i++)
            values[i]++;
}

/* Unrolled. */
unsigned checksum(const unsigned *words, size_t count) {
    unsigned sum = 0;
    size_t i = 0;
    for (; count - i >= 2; i += 2)
        sum += words[i] + words[i + 1];
    if (i < count)
        sum += words[i];
    return sum;
}

/* An early return, and the test at the bottom. */
long find(const int *values, long count, int wanted) {
    if (count <= 0)
        return -1;
    long i = 0;
    do {
        if (values[i] == wanted)
            return i;
    } while (++i != count);
    return -1;
}
