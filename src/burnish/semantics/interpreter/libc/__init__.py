"""Models of the C library's functions, for the interpreter. `calls` says how one is written."""
