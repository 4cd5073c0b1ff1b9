"""Def-use queries for the cost of a rewrite: which instructions become dead when a root is replaced."""

from collections.abc import Container

from burnish.checker.straightline.lifting import view_of
from burnish.ir.cfg import CFG
from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.semantics.expressions import OVERFLOW_TESTS
from burnish.semantics.operations import intrinsic_name


class Uses:
    def __init__(self, cfg: CFG) -> None:
        self.cfg = cfg
        self.users = cfg.function.users()

    def readers(self, value: Value) -> list[Instruction]:
        """Its users as expressions see them: the two halves of an overflow intrinsic stand for the call."""
        readers: list[Instruction] = []
        for user in self.users.get(value, ()):
            readers += self.users.get(user, ()) if intrinsic_name(user) in OVERFLOW_TESTS else [user]
        return readers

    def dying_with(self, root: Instruction, among: Container[Value] | None = None) -> list[Instruction]:
        """`root`, and then the integer operations that only it needs, each after its users.

        One outside the root's loop runs less often than a replacement would, so to lose it is no saving.
        """
        loop = self.cfg.loop_of.get(root.block)
        dying = [root]
        known = {root}
        for instruction in dying:
            view = view_of(instruction)
            for operand in view.operands if view else ():
                if not isinstance(operand, Instruction) or operand in known or not view_of(operand):
                    continue
                is_eligible = self.cfg.loop_of.get(operand.block) is loop and (among is None or operand in among)
                if is_eligible and known.issuperset(self.readers(operand)):
                    dying.append(operand)
                    known.add(operand)
        return dying
