/* Arm's MPS2 board with the AN385 image: qemu-system-arm -M mps2-an385 -semihosting. */
#include "board.h"

#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)

void board_start(void) {
  UART_CONTROL = 1;
  SYSTICK_RELOAD = 9999;
  SYSTICK_CONTROL = 7;
}

void board_put(char c) {
  while (UART_STATE & 1) /* The transmitter is full. */
    ;
  UART_DATA = c;
}

/* Semihosting's SYS_EXIT_EXTENDED. */
void board_exit(int status) {
  const uint32_t reason[] = {0x20026, status};
  for (;;)
    __asm__ volatile("movs r0, #0x20; mov r1, %0; bkpt 0xab" : : "r"(reason) : "r0", "r1", "memory");
}

static void tick(void) { ticks++; }
static void unexpected(void) { board_exit(99); }

extern char stack_top[];
__attribute__((section(".boot"), used)) static const struct {
  char *stack;
  void (*handlers[15])(void);
} vectors = {stack_top, {reset, [1 ... 13] = unexpected, tick}};
