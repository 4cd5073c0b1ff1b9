/* Ten functions as they were first written. new.c rewrites each, and broken.c rewrites each wrongly:
       burnish verify old.c new.c
       burnish verify old.c broken.c --tests failing */
#include <stddef.h>
#include <stdint.h>

int count_bits(uint32_t word) {
    int count = 0;
    for (int bit = 0; bit < 32; bit++)
        count += (word >> bit) & 1;
    return count;
}

void clear(unsigned char *buffer, size_t size) {
    for (size_t i = 0; i < size; i++)
        buffer[i] = 0;
}

size_t length(const char *text) {
    size_t i = 0;
    while (text[i])
        i++;
    return i;
}

unsigned count_below(const int *values, int count, int limit) {
    unsigned below = 0;
    for (int i = 0; i < count; i++)
        if (values[i] < limit)
            below++;
    return below;
}

void saturate(int *samples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int sample = samples[i];
        if (sample > 32767)
            sample = 32767;
        if (sample < -32768)
            sample = -32768;
        samples[i] = sample;
    }
}

uint32_t hash(const unsigned char *data, size_t size) {
    uint32_t state = 5381;
    for (size_t i = 0; i < size; i++)
        state = state * 33 + data[i];
    return state;
}

void fill_table(unsigned *table, unsigned count, unsigned base) {
    for (unsigned i = 0; i < count; i++)
        table[i] = base + i * 12;
}

void adjust(unsigned *values, size_t count, int doubles) {
    for (size_t i = 0; i < count; i++)
        values[i] = doubles ? values[i] * 2 : values[i] + 1;
}

unsigned checksum(const unsigned *words, size_t count) {
    unsigned sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += words[i];
    return sum;
}

long find(const int *values, long count, int wanted) {
    long found = -1;
    for (long i = 0; i < count; i++) {
        if (values[i] == wanted) {
            found = i;
            break;
        }
    }
    return found;
}
