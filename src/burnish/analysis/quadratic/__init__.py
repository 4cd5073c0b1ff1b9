"""Accidentally quadratic code: a loop that goes through the same data in each iteration. See docs/growth.md."""
