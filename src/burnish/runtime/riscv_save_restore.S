/* The prologues and epilogues that code built with -msave-restore calls, as C libraries for RISC-V often are.
   __riscv_save_N, called through t0, pushes ra and at least N of the registers s0 to s11, in a frame whose size is a
   multiple of the stack's alignment. __riscv_restore_N pops them and returns from the caller. */
#define WORD (__riscv_xlen / 8)
#if __riscv_xlen == 64
#define STORE sd
#define LOAD ld
#else
#define STORE sw
#define LOAD lw
#endif

  .macro transfer operation, frame
  .set .Loffset, \frame
  .irp register, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
  .set .Loffset, .Loffset - WORD
  .if .Loffset >= 0
  \operation \register, .Loffset(sp)
  .endif
  .endr
  .endm

  .macro begin name
  .section .text.\name, "ax", @progbits
  .weak \name
  .type \name, @function
  .balign 4
\name:
  .endm

  .macro routines count, frame
  begin __riscv_save_\count
  addi sp, sp, -(\frame)
  transfer STORE, \frame
  jr t0
  .size __riscv_save_\count, . - __riscv_save_\count

  begin __riscv_restore_\count
  transfer LOAD, \frame
  addi sp, sp, \frame
  ret
  .size __riscv_restore_\count, . - __riscv_restore_\count
  .endm

#ifdef __riscv_abi_rve
  .irp count, 0, 1, 2
  routines \count, 12
  .endr
#else
  .irp count, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
  routines \count, (((\count+1)*WORD+15)&~15)
  .endr
#endif
