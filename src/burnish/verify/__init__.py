"""Refinement: the validator, which finds proofs, and the checker, which is handed them."""
