"""The cost of the machine code that LLVM emits for an expression. Shorter IR is not always better code."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from burnish.errors import InputError
from burnish.ir.builder import Builder
from burnish.ir.module import Module
from burnish.ir.types import VOID, FunctionType, IntType
from burnish.ir.values import FALSE
from burnish.rules.rewriting import emit_expression
from burnish.semantics.expressions import ANY_VALUE, Expr, Input, build, walk
from burnish.superopt.cost_model import CYCLE, CostModel, Objective
from burnish.superopt.problem import Problem
from burnish.toolchain import llvm

_FEATURES = {"popcnt": "+popcnt", "lzcnt": "+lzcnt", "tzcnt": "+bmi", "ctz": "+cssc"}
_INSTRUCTION = re.compile(r"^\t([a-z][\w.]*)[ \t]*(.*)$", re.MULTILINE)
_REGISTER_MOVE = re.compile(r"mov[bwlq]? %\w+, %\w+|mov [wx]\d+, [wx]\d+")
_BRANCH = r"j|b\.|cbn?z|tbn?z"
#: By the start of the mnemonic; the first that fits counts, and all others take a cycle.
_TIMES = [
    (re.compile(pattern), time)
    for pattern, time in [
        (r"ret|endbr|push|pop[lq]", 0),
        (r"i?div", 56),
        (r"[su]div", 32),
        (r"i?mul|[su]mul|madd|msub|popcnt|lzcnt|tzcnt|bs[fr]|rep|sh[lr]d|fmov|addv", 7),
        (r"call|bl$", 20 * CYCLE),
        # A constant is set up off the critical path, and often outside the loop.
        (r"movabs|movk", 2),
    ]
]


def as_module(expression: Expr, given: Collection[Expr] = ()) -> Module:
    """A module whose function `f` returns `expression`. Its arguments are the inputs and the parts in `given`."""
    leaves = [node for node in walk(expression, stop=given) if node in given or isinstance(node, Input)]
    module = Module()
    signature = FunctionType(IntType(expression.bits), tuple(IntType(node.bits) for node in leaves), False)
    function = module.declare("f", signature)
    builder = Builder(function.add_block())
    builder.ret(emit_expression(builder, expression, dict(zip(leaves, function.arguments, strict=True))))
    return module


def _as_branch(condition: Expr, given: Collection[Expr]) -> Module:
    """A module whose function calls another if the condition holds. A select would let LLVM fold the two together."""
    module = as_module(condition, given=given)
    function = module.functions["f"]
    taken, done = function.add_block(), function.add_block()
    Builder(function.entry).branch(function.entry.instructions.pop().operands[0], taken, done)
    Builder(taken).call(module.declare("g", FunctionType(VOID, (), False)))
    Builder(taken).unreachable()
    Builder(done).ret(FALSE)
    return module


def machine_cost(expression: Expr, problem: Problem) -> int | None:
    """In the model's unit, without the function around it. None if LLVM cannot compile for the model's machine."""
    model, features = problem.model, ",".join(problem.model.features)
    module = _as_branch(expression, problem.free) if problem.is_condition else as_module(expression, problem.free)
    try:
        if model.objective is Objective.SIZE:
            return llvm.code_size(str(module), triple=model.triple, cpu=model.cpu, features=features) - (
                1 if model.is_x86 else 4
            )
        assembly = llvm.emit_assembly(str(module), triple=model.triple, cpu=model.cpu, features=features)
    except llvm.LlvmError:
        return None
    instructions = _INSTRUCTION.findall(assembly)
    if problem.is_condition:
        branches = (index for index, (mnemonic, _) in enumerate(instructions) if re.match(_BRANCH, mnemonic))
        instructions = instructions[: max(branches, default=-1) + 1]
    return sum(_time(mnemonic, operands) for mnemonic, operands in instructions)


@cache
def retargeted(model: CostModel, triple: str | None, cpu: str | None) -> CostModel:
    """The model for another machine. Which features a CPU has shows in the code that LLVM emits for it."""
    if not triple and not cpu:
        return model
    model = CostModel(triple or model.triple, "", (), model.objective)
    model = replace(model, cpu=cpu or (CostModel.cpu if model.triple.startswith("x86_64") else ""))
    x = Input("x", 32, ANY_VALUE)
    probe = build("xor", build("ctpop", x), build("xor", build("ctlz", x), build("cttz", x)))
    try:
        assembly = llvm.emit_assembly(str(as_module(probe)), triple=model.triple, cpu=model.cpu)
    except llvm.LlvmError as error:
        machine = f"the CPU '{model.cpu}' of {model.triple}" if cpu else f"the target '{model.triple}'"
        raise InputError(f"LLVM cannot compile for {machine}: {str(error).strip().splitlines()[0]}") from None
    return replace(model, features=tuple(name for mnemonic, name in _FEATURES.items() if f"\t{mnemonic}" in assembly))


def _time(mnemonic: str, operands: str) -> int:
    if _REGISTER_MOVE.match(f"{mnemonic} {operands}"):
        # Moves come from the calling convention, which a fragment does not have in its place.
        return 0
    if mnemonic.startswith("mov") and operands.startswith("$"):
        return 2
    return next((time for pattern, time in _TIMES if pattern.match(mnemonic)), CYCLE)
