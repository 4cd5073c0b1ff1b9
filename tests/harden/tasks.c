/* Firmware whose main loop and interrupt share data in each way, and a pool of which only a part is protected. */
#include "board.h"
#include <burnish.h>

struct sample {
  unsigned time, values[9];
};
struct mailbox {
  volatile unsigned count;
  unsigned slots[4];
};

static _Atomic unsigned events;
static unsigned long long raced;
static struct sample latest, seen;
static unsigned limits[16];
static _Alignas(8) char pool[64];
static struct mailbox *mailbox;

BURNISH_EXEMPT __attribute__((noinline)) static void unseen_increment(char *byte) { ++*byte; }

__attribute__((noinline)) static void post(struct mailbox *to, unsigned value) { to->slots[to->count++ % 4] = value; }

__attribute__((interrupt, aligned(4))) static void on_interrupt(void) {
  events++;
  raced += limits[ticks++ % 16];
  latest.values[ticks % 9] = latest.time++ + seen.time;
  post(mailbox, ticks);
  if (ticks % 8 == 0) seen = latest, burnish_scrub(16);
}

void board_start(void) {}
__attribute__((noinline)) void board_exit(int status) {
  for (;;) REGISTER(0x50000004) = status;
}

#ifdef __riscv
__attribute__((naked, section(".boot"))) void start(void) { __asm__("la sp, stack_top; j reset"); }
static void start_interrupts(void) {
  __asm__ volatile("csrw mtvec, %0; csrs mie, %1; csrsi mstatus, 8" : : "r"(on_interrupt), "r"(0x800));
}
#else
extern char stack_top[];
__attribute__((section(".boot"), used)) static void *const vectors[] = {stack_top, reset, [16 + 11] = on_interrupt};
static void start_interrupts(void) { REGISTER(0xE000E100) = 1 << 11; }
#endif

int main(void) {
  for (int i = 0; i < 16; i++) limits[i] = i + ticks;
  burnish_protect(mailbox = (struct mailbox *)pool, sizeof *mailbox);
  start_interrupts();
  unsigned sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    events++;
    for (int i = 0; i < 50; i++) {
      raced = raced * 3 + round;
      __asm__ volatile("" ::: "memory");
    }
    seen = latest;
    post(mailbox, seen.values[round % 9]);
    unseen_increment(pool + 40 + round % 8);
    sum += pool[40 + round % 7];
    __builtin_memset(latest.values, round, round % sizeof latest.values);
  }
  REGISTER(0x50000000) = ticks;
  return sum + limits[sum % 16];
}
