#define configUSE_PREEMPTION 1
#define configUSE_IDLE_HOOK 1
#define configUSE_TICK_HOOK 0
#define configUSE_MUTEXES 1
#define configCPU_CLOCK_HZ 5000000
#define configTICK_RATE_HZ 1000
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configMAX_PRIORITIES 4
#define configMINIMAL_STACK_SIZE 256
#define configTOTAL_HEAP_SIZE 8192
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskSuspend 1

#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0xA0
#define vPortSVCHandler SVC_Handler
#define xPortPendSVHandler PendSV_Handler
#define xPortSysTickHandler SysTick_Handler

#define configMTIME_BASE_ADDRESS 0x200BFF8
#define configMTIMECMP_BASE_ADDRESS 0x2004000
#define configISR_STACK_SIZE_WORDS 256

#ifndef __ASSEMBLER__
#include <burnish.h>
#define EACH_PART(action, queue) action(queue, sizeof *queue), action(queue->pcHead, queue->uxLength * queue->uxItemSize)
#define traceQUEUE_CREATE(queue) EACH_PART(burnish_protect, queue)
#define traceQUEUE_DELETE(queue) EACH_PART(burnish_unprotect, queue)
#endif
