"""Fuzzy data-flow analysis: how nearly a fact holds. docs/likely.md explains the method.

logic, equations, flow      degrees; the one solver; its use along a control-flow graph
changes, motion             where an expression's operands change; lazy code motion
copies, constants, alias    analyses along SSA values, and across calls
links, shape                linked structures
anfis, refinement, learned  online refinement, and what a profile keeps of it
findings                    `burnish analyze likely`
"""
