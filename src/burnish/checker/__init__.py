"""Decides whether a pass's change may stand. Each module here holds one proof rule; docs/checker.md states them."""
