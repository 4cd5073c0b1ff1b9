"""The wrappers that clang's headers put round SIMD builtins, such as `_mm_add_ps`.

A wrapper stands for an operator. So it loses `noundef`: what it is given need be no better defined than an operand.
"""

from dataclasses import replace

from burnish.ir.model import Function


def _is_wrapper(function: Function | None) -> bool:
    """The headers declare each `static`, `always_inline` and `nodebug`."""
    if function is None or not function.is_local:
        return False
    return "alwaysinline" in function.attributes and "dbg" not in function.metadata


def relax_parameters(function: Function) -> None:
    for argument in function.arguments if _is_wrapper(function) else ():
        argument.attributes = argument.attributes.without("noundef")


def relax_calls(function: Function) -> None:
    for call in function.having(("call",)):
        if call.site and _is_wrapper(function.module.functions.get(call.callee or "")):
            call.site = replace(call.site, arguments=tuple(each.without("noundef") for each in call.site.arguments))
