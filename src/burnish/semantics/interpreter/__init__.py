"""The reference interpreter.

`instructions` gives each instruction its meaning on a `machine`, and `libc` models the C library. Three drivers share
them and do not import each other: `tier0` interprets cold functions, `tier1` compiles hot ones to Python source, and
`replay` runs one call for `verify`. `program` joins the two tiers, and `execution` runs a program and reports on it.
"""
