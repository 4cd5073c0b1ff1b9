"""Flow matrices over a semiring: one framework, of which invariance degrees and growth bounds are instances."""
