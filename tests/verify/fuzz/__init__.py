"""A fuzzer for `verify`: it checks verdicts on generated pairs against judges that share no code with the prover.

Run `python -m tests.verify.fuzz --help`.
"""
