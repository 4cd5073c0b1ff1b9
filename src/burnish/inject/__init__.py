"""Fault-injection campaigns on native programs. docs/inject.md explains the method. From the top down:

- `campaign` spreads trials over workers, `record` keeps them, and `summary` turns them into rates and gains.
- `trials` goes to each trial's moment, where `faults` flips a bit. `sites` and `instrument` flip IR values instead.
- `bench` makes the fault-free run and judges the others by it.
- `clock` and `translate` count instructions, so that a moment of a run is a number.
- `process` is a program under control, as `confine` has started it.
- `calls`, `system` and `filesystem` are the kernel and the files that it sees.
- `tracee` wraps ptrace, and `binary` reads ELF symbols and line tables.
"""
