"""Loop quasi-invariant chunk motion: a loop repeats work only until it settles, or when it has gone stale."""
