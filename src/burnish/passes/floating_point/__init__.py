"""Keeps clang's floating-point bits when LLVM optimises a changed function again.

An optimisation may give any result that the Language Reference allows. So the bits are safe only if every operation
has a single result, and LLVM sees a function again only in such a form:

    operations    says which have one result. All others are *open*, including any that it has never heard of.
    pinning       rewrites an open operation into exact ones that give what code generation would.
    barriers      hides the operands of the open operations that are left, and of whatever LLVM might round itself.
    objections    refuses a function that these cannot protect, from LLVM's optimiser or from its code generator.
    replay        refuses a change to the early snapshot if clang has since made a choice of its own.
"""
