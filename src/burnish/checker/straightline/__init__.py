"""Refinement between two expressions: the prover that rules, the rewrite checker and the searches share."""
