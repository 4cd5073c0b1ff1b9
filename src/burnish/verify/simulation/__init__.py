"""Proves refinement for every iteration count, by finding a simulation between two functions and checking it."""
