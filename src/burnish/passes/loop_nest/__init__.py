"""The loop-nest optimiser: outer-loop vectorisation, unroll-and-jam and register blocking."""
