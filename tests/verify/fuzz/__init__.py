"""A fuzzer for `verify`: it makes pairs of functions, and checks each verdict against judges that share no code with the
prover. Run `python -m tests.verify.fuzz --help`."""
