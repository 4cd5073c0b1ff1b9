"""Loop dependence analysis: what one iteration passes to another, and whether a loop can run in parallel."""
