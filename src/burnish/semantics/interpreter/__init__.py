"""The reference interpreter.

`instructions` gives each instruction its meaning on a `machine`. Two drivers share them: `program` runs a whole program
that `compiler` turns into Python source, and `replay` steps through one call under a script.
"""
