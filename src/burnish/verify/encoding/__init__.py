"""Turns the execution of a function, or of a piece of one, into solver terms."""
