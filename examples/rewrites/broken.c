/* The functions of old.c, rewritten as in new.c, each with a slip. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Only half of the word. */
int count_bits(uint32_t word) { return __builtin_popcount((uint16_t)word); }

/* One byte short. */
void clear(unsigned char *buffer, size_t size) {
    if (size)
        memset(buffer, 0, size - 1);
}

/* Stops at any byte outside ASCII. */
size_t length(const char *text) {
    const char *end = text;
    while ((signed char)*end > 0)
        end++;
    return end - text;
}

/* The difference can wrap. */
unsigned count_below(const int *values, int count, int limit) {
    unsigned below = 0;
    for (int i = 0; i < count; i++)
        below += ((unsigned)values[i] - limit) >> 31;
    return below;
}

/* The range is not symmetric. */
static int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

void saturate(int *samples, size_t count) {
    for (size_t i = 0; i < count; i++)
        samples[i] = clamp(samples[i], -32767, 32767);
}

/* The bytes are read as signed. */
uint32_t hash(const unsigned char *data, size_t size) {
    uint32_t state = 5381;
    while (size--)
        state += (state << 5) + (signed char)*data++;
    return state;
}

/* The step is added too early. */
void fill_table(unsigned *table, unsigned count, unsigned base) {
    for (unsigned i = 0; i != count; i++)
        table[i] = base += 12;
}

/* A negative flag is true as well. */
void adjust(unsigned *values, size_t count, int doubles) {
    if (doubles > 0)
        for (size_t i = 0; i < count; i++)
            values[i] <<= 1;
    else
        for (size_t i = 0; i < count; i++)
            values[i]++;
}

/* The odd word is forgotten. */
unsigned checksum(const unsigned *words, size_t count) {
    unsigned sum = 0;
    size_t i = 0;
    for (; count - i >= 2; i += 2)
        sum += words[i] + words[i + 1];
    return sum;
}

/* A negative count enters the loop. */
long find(const int *values, long count, int wanted) {
    if (count == 0)
        return -1;
    long i = 0;
    do {
        if (values[i] == wanted)
            return i;
    } while (++i != count);
    return -1;
}
