"""The reference interpreter.

`instructions` gives each instruction its meaning on a `machine`. Two drivers share them. `program` runs a whole
program, by `stepping` through cold functions while `compiler` turns hot ones into Python source. `replay` steps through
one call under a script.
"""
