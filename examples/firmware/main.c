/* A thermostat: on each tick of the timer it filters a temperature, steers a heater and logs a checksummed line. */
#include "board.h"

enum { WINDOW = 16, STEPS_PER_TICK = 40, TICKS = 12, SET_POINT = 21000 };

/* Temperatures are in thousandths of a degree. */
static int32_t window[WINDOW];
static int32_t room = 15000, integral;
static uint32_t noise = 1, checksum;

__attribute__((noinline)) static int32_t measure(unsigned step) {
  noise = noise * 1664525 + 1013904223;
  window[step % WINDOW] = room + (int32_t)(noise >> 24) - 128;
  int32_t sum = 0;
  for (int i = 0; i < WINDOW; i++)
    sum += window[i];
  return sum / WINDOW;
}

__attribute__((noinline)) static int32_t steer(int32_t temperature) {
  int32_t error = SET_POINT - temperature;
  int32_t power = error / 4 + integral / 256;
  if (power < 0 || power > 1000)
    return power < 0 ? 0 : 1000;
  integral += error;
  return power;
}

__attribute__((noinline)) static void add_to_checksum(uint32_t value) {
  checksum ^= value;
  for (int bit = 0; bit < 32; bit++)
    checksum = checksum >> 1 ^ (checksum & 1 ? 0xEDB88320 : 0);
}

static void print(uint32_t number, char end) {
  if (number >= 10)
    print(number / 10, 0);
  board_put('0' + number % 10);
  if (end)
    board_put(end);
}

int main(void) {
  for (unsigned tick = 0; tick < TICKS; tick++) {
    while (ticks <= tick)
      __asm__ volatile("wfi");
    for (unsigned step = 0; step < STEPS_PER_TICK; step++) {
      int32_t power = steer(measure(tick * STEPS_PER_TICK + step));
      room += power / 16 - (room - 10000) / 400;
      add_to_checksum(power);
    }
    print(room, ' ');
    print(checksum, '\n');
  }
  return 0;
}
