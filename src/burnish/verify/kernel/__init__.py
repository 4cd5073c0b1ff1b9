"""The trusted kernel: one symbolic executor and one memory model, which check a certificate of refinement.

`check.check` is the only code that constructs a `Proof`. docs/prover.md gives the method and the argument.
"""
