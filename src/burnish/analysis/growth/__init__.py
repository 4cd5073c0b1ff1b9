"""Polynomial bounds on results and on running time, by the mwp calculus. docs/growth.md gives the method."""
