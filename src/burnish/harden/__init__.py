"""Hardening against bit flips. docs/hardening.md and docs/budget.md explain the methods.

stage                   the pipeline's entry: plan, rewrite, prove, report
policy, scopes          what a policy says; which one holds for each instruction
replicate, copies       the walk over a function; the copies that stand for each of its values
checks, recovery        comparing copies; what runs when they differ
voters                  the arithmetic of votes
emitter, machine        barriers and comparisons as IR; which types fit a register
backend                 the options of the code generator
exposure                what must run only once although it could be repeated
coverage, mirror        which data can be replicated in memory; replicating it
budget, rates, staged   the cheapest plan within a failure probability; its inputs
sharing                 which instructions of such a plan can share a vote
"""
