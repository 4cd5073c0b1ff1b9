"""The code that reads a program's command line, where a small waste cannot add up."""

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.capture import derived_from
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction


def is_option_loop(loop: Loop) -> bool:
    return any("getopt" in (item.callee or "") for item in loop.header.instructions)


def subcommands(graph: CallGraph) -> set[Function]:
    """The functions that get `argv` from `main`, or from each other, and that nothing else calls or repeats."""

    def runs_once(callee: Function, caller: Function) -> bool:
        def is_single(site: Instruction) -> bool:
            return site.block.function is caller and site.block not in CFG.of(caller).loop_of

        return not graph.is_address_taken(callee) and all(map(is_single, graph.sites(callee)))

    def passed_to(words: Argument) -> list[Argument]:
        caller, parameters = graph.owner(words), []
        for call in caller.having(["call"]):
            if (callee := graph.callee(call)) and runs_once(callee, caller):
                pairs = zip(callee.arguments, call.arguments, strict=False)
                parameters += [own for own, passed in pairs if words in reachable([passed], derived_from)]
        return parameters

    vectors = [words for function in graph.functions if function.name == "main" for words in function.arguments[1:2]]
    return {graph.owner(words) for words in reachable(vectors, passed_to).difference(vectors)}
