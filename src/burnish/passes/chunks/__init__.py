"""Loop quasi-invariant chunk motion (Moyen, Rubiano and Seiller): code motion of whole inner loops and calls."""
