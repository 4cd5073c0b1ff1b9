"""Profiles: their file format, the places in a function to which they are keyed, and how they reach the IR."""
