"""The calls whose meaning is given by plainer instructions, into which the prover expands them."""
