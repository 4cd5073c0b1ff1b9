"""Keeps clang's answers to `__builtin_constant_p` and `__builtin_object_size`, which it gives after the early snapshot.

A changed function would get other answers: LLVM knows more of its values, and less of the globals, which it is shown
only as declarations. That could pick another formula in a macro, reach a call that is marked as an error, or drop a
check of `_FORTIFY_SOURCE`. So LLVM answers them in the whole snapshot, before any pass sees it.
"""

from collections.abc import Iterable

from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.printer import print_function
from burnish.toolchain import reoptimise
from burnish.toolchain.jobs import Job

_QUESTIONS = ("@llvm.is.constant.", "@llvm.objectsize.")


def parse_with_answers(snapshot: str, names: Iterable[str], job: Job) -> Module:
    """LLVM runs only if one of the named functions has a question."""
    module = parse_module(snapshot)
    if any(_has_question(module.functions[name]) for name in names):
        return parse_module(reoptimise.run_only("lower-constant-intrinsics", snapshot, job))
    return module


def objection(functions: Iterable[Function]) -> str | None:
    """To a change of a function, given with those that LLVM may inline into it. ThinLTO answers only when it links."""
    if any(map(_has_question, functions)):
        return "__builtin_constant_p or __builtin_object_size, which _FORTIFY_SOURCE uses, might give another value"
    return None


def _has_question(function: Function) -> bool:
    text = print_function(function)
    return any(each in text for each in _QUESTIONS)
