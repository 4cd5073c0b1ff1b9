"""Probabilistic points-to analysis of a whole program. docs/pointers.md explains the method.

program, objects                    the functions in SSA form with their frequencies, and the allocation sites
constraint_generation, library      each function as constraints on pointers
andersen, constraint_graph          sound may-sets, with fields and contexts
type_punning, unknown_provenance    addresses that are read as numbers, and the reverse
memory_ssa, flow                    flow sensitivity and strong updates
probabilities, matrix, summaries    the transformation matrix, and its solution
analysis                            all of these in turn, and the answers

On those rest findings, accuracy, graph and alias_probability. overlap stands alone, for `cc`.
"""
