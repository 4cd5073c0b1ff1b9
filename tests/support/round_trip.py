"""Sends IR through the model and back, for comparison by LLVM."""

import re

from burnish.ir.parser import parse_module
from burnish.toolchain import llvm


def normal_form(text: str) -> str:
    """LLVM's own printing, without the comments whose order follows the use lists."""
    return re.sub(r" *; preds = .*", "", llvm.canonicalise(text))


def through_the_model(text: str) -> str:
    module = parse_module(text)
    for function in list(module.functions.values()):
        module.replace(function.copy()[0])
    for variable in module.variables.values():
        assert variable.definition.kind
    return normal_form(str(module))
