"""The interpreter's cold tier: a closure for each instruction, with on-stack replacement by `tier1`."""
