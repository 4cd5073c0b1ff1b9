"""How far can bit flips in one instruction's result move a function's outputs? docs/faults.md explains the method.

survey, model, findings         the three methods, each tried where the last left a gap; their terms; the report
influence, dependence           which output bits each bit can reach, in linear time
unrolled, enumeration           the exact radius where loops are bounded
lockstep, segments              a sound radius for any number of iterations, from a fixpoint
lattice, fixpoint               what a domain is; the engine
ks, kfault, hyperball, scale    the domains, with `agreement` as their quick stand-in
execution, steps, runs          a run as solver terms, with `paths`, `liveness`, `calls` and `solving`
world, memory, tables           its inputs and objects; what it reads and writes
outputs, hardened               what is seen of it; how checks and votes are read
"""
