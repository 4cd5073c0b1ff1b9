"""Fault injection into Cortex-M and RV32 firmware, on the Unicorn emulator. docs/firmware.md explains the method.

- `injector` makes the golden run and the trials; `liveness` says which flips cannot matter, from `thumb` and `rv32`.
- `machine` runs an `image` on a processor, `cortex_m` or `riscv`, with `peripherals` and `semihosting` around it.
- `engine` wraps Unicorn, and `hooks` counts and traces its instructions.
"""
