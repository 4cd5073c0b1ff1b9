// A loop that no unrolling can bound, and on which the scale bound decides the precision.
//
//   burnish analyze faults examples/faults/ring_counter.c --scale 1
//   burnish analyze faults examples/faults/ring_counter.c --scale 8
//
// A wrong comparison leaves the pattern 0x0303 in the ring, turned by some number of places. Only the low byte is
// returned, so at most 2 bits are wrong. The hyperball alone knows only that 4 bits of the ring are.
#include <stdint.h>

uint8_t signature(const int *samples, long count, int threshold) {
    uint16_t ring = 0;
    for (long i = 0; i < count; i++) {
        ring = ring << 1 | ring >> 15;
        ring ^= samples[i] > threshold ? 0x0303 : 0;
    }
    return ring;
}
