"""The assembly in a module, which may refer to symbols by name alone."""

import re
from collections.abc import Iterable, Iterator

from burnish.ir.module import Module
from burnish.ir.names import unescape
from burnish.ir.values import InlineAsm

_NAME = re.compile(r"(?<![\w.])[A-Za-z_][\w.]*")
_OUTSIDE = "module asm "


def inline_assembly(module: Module) -> Iterator[str]:
    """The text of each statement, with `$0` for every operand."""
    functions = (each for each in module.definitions() if each.text is None or " asm " in each.text)
    for call in (item for function in functions for item in function.instructions() if item.site):
        if isinstance(code := call.operands[0], InlineAsm):
            yield re.sub(r"\$\{[^}]*\}", "$0", unescape(code.template).decode(errors="replace"))


def module_assembly(module: Module) -> list[str]:
    """The lines that stand outside functions."""
    lines = (line.removeprefix(_OUTSIDE) for line in module.preamble if line.startswith(_OUTSIDE))
    return [unescape(line.strip('"')).decode(errors="replace") for line in lines]


def names_in(texts: Iterable[str]) -> list[str]:
    """Each word that could be a symbol, once."""
    return list(dict.fromkeys(name for text in texts for name in _NAME.findall(text)))
