// Two 16-bit shift registers with the taps 16, 14, 13 and 11. How far has one flip of the state spread after some steps?
//
//   burnish analyze faults examples/faults/shift_registers.c --lines
//
// The line that loads the state gives 2, 4 and 8 bits in Fibonacci form, and 4, 4 and 7 in Galois form.
#include <stdint.h>

static uint16_t fibonacci(uint16_t state) {
    unsigned feedback = (state ^ state >> 2 ^ state >> 3 ^ state >> 5) & 1;
    return state >> 1 | feedback << 15;
}

static uint16_t galois(uint16_t state) {
    return state >> 1 ^ (-(state & 1) & 0xB400);
}

#define RUN(form, steps)                                                                                               \
    uint16_t form##_##steps(const uint16_t *seed) {                                                                    \
        uint16_t state = *seed;                                                                                        \
        return STEPS_##steps(form, state);                                                                             \
    }
#define STEPS_1(step, state) step(state)
#define STEPS_4(step, state) step(step(step(step(state))))
#define STEPS_8(step, state) STEPS_4(step, STEPS_4(step, state))
#define STEPS_16(step, state) STEPS_8(step, STEPS_8(step, state))

RUN(fibonacci, 1)
RUN(fibonacci, 8)
RUN(fibonacci, 16)
RUN(galois, 1)
RUN(galois, 8)
RUN(galois, 16)
