/* QEMU's generic RISC-V board: qemu-system-riscv32 -M virt -bios none. */
#include "board.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_STATE (*(volatile uint8_t *)0x10000005)
#define FINISHER REGISTER(0x100000)
#define TIME_COMPARE REGISTER(0x2004000)
#define TIME_COMPARE_HIGH REGISTER(0x2004004)
#define TIME REGISTER(0x200BFF8)

void board_put(char c) {
  while (!(UART_STATE & 0x20)) /* The transmitter is not empty yet. */
    ;
  UART_DATA = c;
}

void board_exit(int status) {
  for (;;)
    FINISHER = status ? status << 16 | 0x3333 : 0x5555;
}

__attribute__((interrupt, aligned(4))) static void trap(void) {
  int32_t cause;
  __asm__ volatile("csrr %0, mcause" : "=r"(cause));
  if (cause >= 0)
    board_exit(99);
  TIME_COMPARE = TIME + 10000;
  ticks++;
}

void board_start(void) {
  TIME_COMPARE = TIME + 10000;
  TIME_COMPARE_HIGH = 0;
  __asm__ volatile("csrw mtvec, %0; csrs mie, %1; csrsi mstatus, 8" : : "r"(trap), "r"(0x80));
}

__attribute__((naked, section(".boot"))) void start(void) { __asm__("la sp, stack_top; j reset"); }
