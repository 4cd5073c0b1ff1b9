"""The SMT solver, behind limits that count work or time."""
