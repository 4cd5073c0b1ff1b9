"""How far can bit flips in one instruction's result move a function's outputs? docs/faults.md explains the method.

survey, model                   the three methods, each tried where the last left a gap; their terms
influence, dependence           which output bits each bit can reach, in linear time
unrolled                        the exact radius, from the solver, where loops are bounded
lockstep                        a sound radius for any number of iterations, from a fixpoint
lattice, fixpoint               what a domain is; the engine
ks, kfault, hyperball, scale    the domains
execution, memory, outputs      a run as solver terms; its memory; what is seen of it
"""
