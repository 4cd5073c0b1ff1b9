"""The flow matrix of a function's SSA values, over a semiring of the caller's own."""

from collections.abc import Callable, Mapping

from burnish.analysis.flow.matrix import FlowMatrix, Semiring, W
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Constant, Value


def value_flows(function: Function, semiring: Semiring[W], weigh: Callable[[Instruction], W]) -> dict[str, W]:
    """How the function's result depends on each parameter that it depends on.

    `weigh` gives the flow from an instruction's operands into its result. Memory and branches carry no flow.
    """

    def direct(value: Value) -> Mapping[Value, W] | None:
        if not isinstance(value, Instruction):
            return None
        return {operand: weigh(value) for operand in value.operands if not isinstance(operand, Constant)}

    matrix = FlowMatrix(semiring, direct)
    flows: dict[str, W] = {}
    returned = (
        value for block in function.blocks if block.terminator.opcode == "ret" for value in block.terminator.operands
    )
    for row in map(matrix.row, returned):
        for argument in (argument for argument in function.arguments if argument in row):
            name = argument.name
            flows[name] = semiring.add(flows[name], row[argument]) if name in flows else row[argument]
    return flows
