"""The outside tools that Burnish trusts: clang, and LLVM through llvmlite."""
