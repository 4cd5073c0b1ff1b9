"""Probabilistic points-to analysis of a whole program. docs/pointers.md explains the method.

program       the functions in SSA form, with their frequencies, and the objects
extraction    each function as statements on pointers
inclusion     sound may-sets, in contexts
puns          addresses that are read as numbers, and the reverse
versions      flow sensitivity for the cells that are single at run time
chances       the transformation matrix, and its solution
analysis      all of these in turn, and the answers

On those rest findings, check and graph; and dependence, with parallel for loops. overlap stands alone, for `cc`.
"""
