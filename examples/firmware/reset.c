#include "board.h"

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);

volatile uint32_t ticks;

void reset(void) {
  const uint32_t *from = data_image;
  for (uint32_t *to = data_start; to < data_end; to++)
    *to = *from++;
  for (uint32_t *to = bss_start; to < bss_end; to++)
    *to = 0;
  board_start();
  board_exit(main());
}
