"""Passes that act on what is only likely. A guard makes each change right; its probability decides if it pays."""
