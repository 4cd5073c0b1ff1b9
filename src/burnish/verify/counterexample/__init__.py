"""Turns a solver's model into a counterexample, which the interpreter then confirms. No proof rests on this code."""
