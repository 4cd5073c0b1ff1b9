"""Fault-injection campaigns. docs/inject.md explains the method. From the top down:

- `campaign` spreads trials over workers, and `record` keeps them.
- `summary`, `causes` and `gain` turn trials into findings, with the confidence intervals of `intervals`.
- `native` makes trials on x86-64 programs, and `emulated` on firmware. `sites` and `instrument` flip IR values instead.
- `experiment` (with `board`), `faults`, `golden_run` and `trials` are the terms that all of them share.
- `binary` reads ELF symbols and line tables.
"""
