"""Fault injection into x86-64 Linux programs, which run natively under ptrace and seccomp. From the top down:

- `injector` goes to each trial's moment, where `fault_space` flips a bit unless `liveness` shows that it is dead.
- `harness` makes the golden run and judges the others by it.
- `instruction_counter` and `translate` count instructions, so that a moment of a run is a number.
- `process` is a program under control, as `sandbox` has started it.
- `syscalls`, `system` and `filesystem` are the kernel and the files that it sees.
- `tracee` wraps ptrace.
"""
