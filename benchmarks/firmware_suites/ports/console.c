/* Picolibc's standard output, on the board's serial port. */
#include <stdio.h>

void bsp_putc(char c);

static int put(char c, FILE *stream) {
  bsp_putc(c);
  return c;
}

static FILE console = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &console;
