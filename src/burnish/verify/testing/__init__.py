"""Differential testing of a source and a target in the interpreter, before any proof. It can only refute."""

from burnish.verify.testing.trials import find_difference

__all__ = ["find_difference"]
