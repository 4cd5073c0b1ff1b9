"""Fuzzy data-flow analysis, after Lidman and Svenningsson: how nearly a fact holds. docs/likely.md has the method.

logic, equations, flow                  degrees; the one solver; its use along a control-flow graph
local_predicates, lazy_code_motion      where an expression's operands change; lazy code motion
ssa_propagation, constants, alias       analyses along SSA values, and across calls
recursive_fields, shape                 linked structures
anfis, refinement, follower, learned    online refinement, and what a profile keeps of it
findings                                `burnish analyze likely`
"""
