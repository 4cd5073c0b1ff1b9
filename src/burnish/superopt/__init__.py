"""The superoptimiser: three searches propose programs to one verifier, in a CEGIS loop.

harvest, problem, job, search    fragments of a function; what is asked of each; sharing out workers and time
cegis, testset                   the verifier, and the tests that its counterexamples join
cost_model, machine              estimated costs; those of LLVM's machine code
enumerate, bank, bidirectional   Massalin's enumeration, with `hole_filling`, `local_search` and `vocabulary`
constant_synthesis, sketches     constants from the tests; constants from the solver
egraph, schedule                 Denali's equality saturation, and extraction by the solver
stochastic, population           STOKE's Metropolis search
generalise, closed_forms         rules from discoveries; straight code for bit loops

docs/superopt.md explains the methods.
"""
