/* Two tasks of one priority share the processor by time slices, and send their results to a third through queues. */
#include "FreeRTOS.h"
#include "queue.h"
#include "task.h"
#include <stdio.h>

enum { WORKERS = 2, ROUNDS = 6 };

void bsp_exit(int status);
void freertos_risc_v_trap_handler(void);

static QueueHandle_t results[WORKERS];

void vApplicationIdleHook(void) { __asm__ volatile("wfi"); }

static void work(void *argument) {
  unsigned worker = (uintptr_t)argument, state = worker + 1;
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < 1500; i++)
      state = (state ^ state >> 7) * 2654435761u + i;
    xQueueSend(results[worker], &state, portMAX_DELAY);
    vTaskDelay(1);
  }
  vTaskSuspend(NULL);
}

static void report(void *unused) {
  for (int i = 0; i < WORKERS * ROUNDS; i++) {
    unsigned result;
    xQueueReceive(results[i % WORKERS], &result, portMAX_DELAY);
    printf("worker %d: %08x\n", i % WORKERS, result);
  }
  bsp_exit(0);
}

int main(void) {
#ifdef __riscv
  __asm__ volatile("csrw mtvec, %0" : : "r"(freertos_risc_v_trap_handler));
#endif
  for (uintptr_t worker = 0; worker < WORKERS; worker++) {
    results[worker] = xQueueCreate(2, sizeof(unsigned));
    xTaskCreate(work, "work", configMINIMAL_STACK_SIZE, (void *)worker, 1, NULL);
  }
  xTaskCreate(report, "report", configMINIMAL_STACK_SIZE, NULL, 2, NULL);
  vTaskStartScheduler();
  return 1;
}
