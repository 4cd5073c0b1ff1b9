"""Parses a function block by block, for a reader that may never reach most of it."""

from burnish.ir.bodies import BodyParser
from burnish.ir.model import Block


class Outline:
    """The blocks of one body, each empty until it is read. So is a value until the block that defines it is."""

    def __init__(self, parser: BodyParser, body: str) -> None:
        self._parser = parser
        # LLVM prints an empty line before each label, and before the comment that heads the use-list orders.
        first, *others = body.split("\n\n")
        self._unread = {parser.labelled(text): text for text in others if text[0] != ";"}
        (self.entry,) = parser.parse(first)
        self._blocks = [self.entry, *self._unread]

    def read(self, block: Block) -> None:
        self._parser.parse(self._unread.pop(block))

    def read_all(self) -> list[Block]:
        for block in list(self._unread):
            self.read(block)
        return self._blocks
