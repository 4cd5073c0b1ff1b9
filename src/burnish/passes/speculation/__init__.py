"""Speculative optimisation: a run-time guard makes each change right, and its probability decides if it pays."""
