"""Translation validation: proves that a target function refines its source, or finds a counterexample."""
