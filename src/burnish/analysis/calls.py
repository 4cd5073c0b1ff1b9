"""The call graph of one module."""

from burnish.analysis.callgraph import CallGraph
from burnish.ir.module import Module


class Calls(CallGraph):
    def __init__(self, module: Module) -> None:
        super().__init__([module])
        self.module = module
