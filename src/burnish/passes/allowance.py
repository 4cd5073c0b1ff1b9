"""The work that one file may be given under plain `-O`, counted in changed loops so that it repeats under any load."""

from dataclasses import dataclass
from typing import Self

from burnish.ir.module import Module

#: To change and prove a loop takes about as long as the budget of compile time allows for this many instructions.
#: Every file gets a few loops besides, since one change may save a factor of the input's size.
_INSTRUCTIONS_FOR_A_LOOP, _LEAST_LOOPS = 1500, 10


@dataclass
class Allowance:
    loops: int

    @classmethod
    def of(cls, module: Module) -> Self:
        texts = (function.text or "" for function in module.definitions())
        return cls(_LEAST_LOOPS + sum(map(instructions_in, texts)) // _INSTRUCTIONS_FOR_A_LOOP)


def instructions_in(text: str) -> int:
    """Counted without parsing: an instruction is indented by two spaces, and a debug record or a case by more."""
    return text.count("\n  ") - text.count("\n    ") - text.count("\n  uselistorder")
