/* Squared standard scores, written the way the formula reads: each score works out the mean and the variance anew.
   Clang keeps both inner loops where they are, so the time is quadratic. Burnish runs them once. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void standardise(int count, const double *restrict samples, double *restrict scores) {
    for (int i = 0; i < count; i++) {
        double sum = 0;
        for (int j = 0; j < count; j++)
            sum += samples[j];
        double mean = sum / count;

        double squares = 0;
        for (int j = 0; j < count; j++)
            squares += (samples[j] - mean) * (samples[j] - mean);

        scores[i] = (samples[i] - mean) * (samples[i] - mean) / (squares / count);
    }
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 30000;
    double *samples = calloc(count, sizeof *samples);
    double *scores = calloc(count, sizeof *scores);
    if (!samples || !scores)
        return 1;

    unsigned state = 1;
    for (int i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        samples[i] = (state >> 8) / 65536.0;
    }

    standardise(count, samples, scores);

    double largest = 0;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, scores[i]);
    printf("the farthest of %d samples lies %.12f standard deviations from the mean\n", count, sqrt(largest));

    free(samples);
    free(scores);
    return 0;
}
