"""Reads C as IR that has undefined behaviour wherever the C standard says so, and finds what IR cannot express."""
