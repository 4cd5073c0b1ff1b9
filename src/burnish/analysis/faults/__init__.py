"""Static fault analysis: how far can bit flips in one instruction's result move a function's outputs?

jobs, driver, model, findings   workers; the three methods, each tried where the last left a gap; terms; the report
demanded_bits, dependence       which output bits each bit can reach, in linear time; `vulnerability` ranks lines by it
unrolled, enumeration           the exact radius where loops are bounded, by bounded model checking
lockstep, segments              a sound radius for any number of iterations, by abstract interpretation
lattice, fixpoint               what a domain is; the engine, by symbolic abstraction
ks, kfault, hyperball, scale    the domains, with `equality_domain` as their quick stand-in
execution, steps, runs          symbolic execution, with `paths`, `liveness`, `calls` and `simplifier`
context, memory, tables         a run's inputs and objects; what it reads and writes
outputs, hardened               what is seen of it; how checks and votes are read

docs/faults.md explains the method.
"""
