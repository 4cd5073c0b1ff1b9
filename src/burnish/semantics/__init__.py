"""The semantics of LLVM IR: one table of operations, its algebras, and the interpreter. See docs/semantics.md."""
