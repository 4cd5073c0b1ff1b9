"""Polynomial bounds on results and running time, by the mwp calculus of Jones and Kristiansen. See docs/growth.md."""
