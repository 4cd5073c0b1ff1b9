"""Escape analysis of a linked program: which objects are written only by code that can be instrumented.

solver        Andersen's inclusion constraints, over bit sets
graph, facts  the nodes of values and constants; what is noted on the way
constraints   those of each instruction and call
library       those of calls of the C library, and `extents` for the bytes that such a call reads and writes
verdicts      what stands in the way of each object, and which loads may race

Proofs trust this analysis. So unlike `analysis.pointers` it is small, and believes no type: an address may travel in
any value and at any offset of an object.
"""
