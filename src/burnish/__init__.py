"""Burnish: a C compiler driver and LLVM IR toolkit that proves each change it makes."""
