"""The marks of hardened code."""

from burnish.ir.model import Instruction
from burnish.ir.values import Value


def is_alarm(call: Instruction) -> bool:
    return False


def passed_through(call: Instruction) -> Value | None:
    return None
