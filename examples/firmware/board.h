/* What the program needs of a board. cortex-m3.c and rv32imac.c each provide it. */
#ifndef BOARD_H
#define BOARD_H
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Counted by the timer's interrupt. */
extern volatile uint32_t ticks;

void board_start(void);
void board_put(char c);
_Noreturn void board_exit(int status);
/* Sets up memory and runs main. */
_Noreturn void reset(void);
#endif
