"""Burnish's model of LLVM IR: lossless, lazy and editable. docs/ir.md teaches it."""
