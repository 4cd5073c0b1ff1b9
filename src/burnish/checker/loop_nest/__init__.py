"""The proof rule of the loop-nest optimiser."""
