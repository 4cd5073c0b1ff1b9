/* Kernels with a likely case. -DKERNEL=name picks one. The argument 0 gives its usual run, and 1 the wrong guess. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define ROUNDS(count) for (int round = 0; round < (count) && (ints[round % N] += round, 1); round++)
enum { N = 4096 };
static int ints[N];
static uint64_t words[N];
static float reals[N], results[N];

APART int sum_of_quotients(const int *a, int n, int divisor) {
  int sum = 0;
  for (int i = 0; i < n; i++)
    sum += a[i] / divisor;
  return sum;
}

static uint64_t signed_divisor(int wrong) {
  uint64_t sum = 0;
  ROUNDS(15000) sum += sum_of_quotients(ints, N, -37 - wrong);
  return sum;
}

APART uint64_t rolling_hash(const uint64_t *a, size_t n, uint64_t modulus) {
  uint64_t hash = 0;
  for (size_t i = 0; i < n; i++)
    hash = (hash * 131 + a[i]) % modulus;
  return hash;
}

static uint64_t wide_divisor(int wrong) {
  uint64_t sum = 0;
  ROUNDS(5000) words[round % N] = sum += rolling_hash(words, N, 1000000007 + 2 * wrong);
  return sum;
}

struct image {
  int width, height, channels;
  int *pixels;
};

APART int first_channel(const struct image *image) {
  int sum = 0;
  for (int y = 0; y < image->height; y++)
    for (int x = 0; x < image->width; x++)
      sum += image->pixels[(y * image->width + x) * image->channels] >> 8;
  return sum;
}

static uint64_t stride_in_two_dimensions(int wrong) {
  struct image image = {128, 8, 3 + wrong, ints};
  uint64_t sum = 0;
  ROUNDS(200000) sum += first_channel(&image);
  return sum;
}

struct filter {
  int taps;
  float weights[8];
};

APART void convolve(float *restrict out, const float *in, int n, const struct filter *filter) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int tap = 0; tap < filter->taps; tap++)
      sum += in[i + tap] * filter->weights[tap];
    out[i] = sum;
  }
}

static uint64_t field_as_bound(int wrong) {
  struct filter filter = {5 + wrong, {1, 2, 3, 4, 5, 6}};
  ROUNDS(10000) convolve(results, reals, N - 8, &filter);
  return results[99] * 1e6;
}

APART void multiply(float *out, const float *matrix, const float *vector, int rows, int columns) {
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++)
      out[row] = out[row] * 0.5f + matrix[row * columns + column] * vector[column];
}

static uint64_t float_accumulator(int wrong) {
  ROUNDS(20000) multiply(results, reals, wrong ? results : reals + 64, 64, 64 - (round & 1));
  uint32_t bits;
  memcpy(&bits, results + 9, sizeof bits);
  return bits;
}

static int clamp(int x) { return x < 0 ? 0 : x >> 4; }
static int negate(int x) { return -x; }

APART void map(int *out, const int *in, size_t n, int (*function)(int)) {
  for (size_t i = 0; i < n; i++)
    out[i] = function(in[i]);
}

static uint64_t callback(int wrong) {
  static int out[N];
  ROUNDS(15000) map(out, ints, N, wrong ? negate : clamp);
  return out[77];
}

struct table {
  unsigned size, *counts;
};

APART void tally(struct table *table, const int *keys, int n) {
  for (int i = 0; i < n; i++)
    table->counts[(unsigned)keys[i] % table->size]++;
}

static uint64_t field_as_divisor(int wrong) {
  struct table table = {1024 - wrong, calloc(1024, sizeof(unsigned))};
  ROUNDS(15000) tally(&table, ints, N);
  return table.counts[5];
}

APART double gain(double level) {
  double root = level;
  for (int step = 0; step < 6; step++)
    root = (root + level / root) / 2;
  return root;
}

APART double amplify(const int *samples, int n, int threshold) {
  double sum = 0, level = 2;
  for (int i = 0; i < n; i++) {
    if (samples[i] > threshold)
      level += 0.25;
    sum += samples[i] * gain(level);
  }
  return sum;
}

static uint64_t rare_level(int wrong) {
  double sum = 0;
  ROUNDS(2000) sum += amplify(ints, N, wrong ? INT32_MIN : 1070000000);
  return fabs(sum) / 1e6;
}

int main(int argc, char **argv) {
  for (int i = 0; i < N; i++)
    ints[i] = (int)(i * 2654435761u) / 2, words[i] = i * 0x9E3779B97F4A7C15u >> 8, reals[i] = i % 17 * 0.01f;
  printf("%llu\n", (unsigned long long)KERNEL(argc > 1 ? atoi(argv[1]) : 0));
}
