"""Hardening against bit flips by instruction duplication and triplication, as in SWIFT and SWIFT-R.

driver                       the pass: plan, rewrite, prove, report
policy, scopes, plan         what a policy says; which one holds for each instruction
replicate, rewrite, copies   the walk over a function; its state; the copies that stand for each of its values
computations, stores         what runs for each copy; what is checked after the event; `single_runs` for all else
constants, calls, signatures copies of constants; which calls carry copies; control-flow signatures
checks, recovery, voters     comparing copies; what runs when they differ; the arithmetic of votes
builder, machine, backend    barriers and comparisons as IR; which types fit a register; the code generator's options
unreplicable, concurrency    what must run only once; what threads and signal handlers may change
extrema                      which zero `fmin` and `fmax` give
embedding, linked            for memory: the IR that an object carries; the pass on the merged IR of a program
placement, replicated_memory where the copies of each object go; the code that keeps and compares them
budget, allocation, sharing  the cheapest plan within a failure probability; `rates` and `staged_voter` are its inputs

docs/hardening.md and docs/budget.md explain the methods.
"""
