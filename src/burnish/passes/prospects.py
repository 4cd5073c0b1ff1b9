"""For each pass that plain `-O` runs, whether the sketch of a function shows something that it might change.

A file in which no function does is not parsed at all. That costs remarks on what a pass leaves alone, and holds only
without a profile, so `pipeline.may_have_work` asks only if the user wants neither.
"""

import re

from burnish.ir.graph import reachable
from burnish.passes.prefilter import picks_bits
from burnish.passes.sketch import Line, Sketch, SketchedLoop

_CALLS = ("call", "invoke")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_SLOW = re.compile(r"fdiv|frem|sqrt|a?(sin|cos|tan)[h2]?|powi?|(exp|log)\d*")
#: What each built-in rule matches has one of these shapes: paths of operands from its root, to an opcode or a constant.
_SHAPES = [
    [path.split() for path in shape.split(",")]
    for shape in (
        *(
            "icmp and zext, icmp and 192",
            "icmp sext, icmp zext",
            "icmp add sext",
            "icmp add zext, icmp zext add",
            "icmp srem",
            "icmp sub add",
        ),
        *("or icmp and", "or icmp add", "or icmp sub", "or icmp 33", "and icmp and", "select fshl", "select umax umin"),
        *("add lshr add umax", "add sub add", "sext ashr trunc"),
    )
]


def anything(function: Sketch) -> bool:
    return True


def bit_loop(function: Sketch) -> bool:
    """A loop that only computes, or what LLVM has unrolled or vectorised one into."""
    if any(_has_none(loop, "load", "store", *_CALLS) for loop in function.innermost_loops) or picks_bits(function.text):
        return True
    vectors = {name: line for name, line in function.values.items() if _gives_a_vector(line)}
    reductions = (line for line in function.values.values() if "@llvm.vector.reduce." in line.text)
    inputs = (
        reachable(line.operands, lambda name: vectors[name].operands if name in vectors else ()) for line in reductions
    )
    return any(all(vectors[name].opcode != "load" for name in names & vectors.keys()) for names in inputs)


def _gives_a_vector(line: Line) -> bool:
    return " x " in line.text and line.opcode not in ("vector", "extractelement", "getelementptr")


def _has_none(loop: SketchedLoop, *opcodes: str) -> bool:
    return all(line.opcode not in opcodes for line in loop.lines)


def nest(function: Sketch) -> bool:
    """A counted innermost loop with no call but `sqrt`, which is in a loop with one exit or has stayed scalar."""
    for loop in function.innermost_loops:
        if all("@sqrt" in line.text for line in loop.lines if line.opcode in _CALLS) and _may_be_counted(loop):
            exits = [block for block in loop.parent.exits if block[-1].opcode != "unreachable"] if loop.parent else None
            if (exits is not None and len(exits) <= 1) or _is_scalar_numeric(loop, function.module):
                return True
    return False


def _may_be_counted(loop: SketchedLoop) -> bool:
    """A walk along a string or a list tests only what it has loaded."""
    tested = (name for line in loop.lines if line.opcode == "icmp" for name in line.operands)
    return any(loop.values[name].opcode != "load" for name in tested if name in loop.values)


def _is_scalar_numeric(loop: SketchedLoop, module: str) -> bool:
    if not any(
        line.opcode == "load" and re.match(r" (half|b?float|double|\w*fp\d+),", line.text) for line in loop.lines
    ):
        return False
    mark = re.search(r'\n(!\d+) = !\{!"llvm.loop.isvectorized"', module)
    nodes = [found[1] for line in loop.lines if (found := re.search(r"!llvm.loop (!\d+)", line.text))]
    return not (mark and nodes and re.search(rf"\n{nodes[0]} = .*{mark[1]}\b", module))


def likely_value(function: Sketch) -> bool:
    """A hint at a value: `__builtin_expect`, a caller in the file, or a chosen constant beside a use for it."""
    name = re.search(r"@[^(]+", function.text)
    if "!prof" in function.text or not name or function.module.count(name[0] + "(") > 1:
        return True
    carried = {line.name for loop in function.loops for line in loop.header if line.opcode == "phi"}
    choices = (
        line for line in function.values.values() if line.opcode in ("phi", "select") and line.name not in carried
    )
    if not any(re.search(r"(\[|, \w+) (-?[1-9]|@)", line.text) for line in choices):
        return False
    lines = (line for block in function.blocks.values() for line in block)
    return any(map(_divides_or_dispatches, lines)) or any(map(_has_variable_stride, function.loops))


def _divides_or_dispatches(line: Line) -> bool:
    return _divides_by_a_variable(line) or (line.opcode in _CALLS and re.search(r"%[-\w$.]+\(", line.text) is not None)


def _divides_by_a_variable(line: Line) -> bool:
    return line.opcode in _DIVISIONS and ", %" in line.text


def _has_variable_stride(loop: SketchedLoop) -> bool:
    carried = {name for line in loop.header if line.opcode == "phi" for name in line.operands}
    steps = (line for line in loop.lines if line.opcode == "mul" or (line.name in carried and line.opcode != "phi"))
    return any(len(line.operands) > 1 and not all(name in loop.values for name in line.operands) for line in steps)


def total_in_memory(function: Sketch) -> bool:
    """An innermost loop without calls that keeps storing to one place."""
    loops = (loop for loop in function.innermost_loops if _has_none(loop, *_CALLS))
    return any(_stores_in_place(line, loop) for loop in loops for line in loop.lines)


def _stores_in_place(line: Line, loop: SketchedLoop) -> bool:
    if line.opcode != "store" or not line.operands or line.operands[0] not in loop.values:
        return False
    return ", ptr %" not in line.text or line.operands[-1] not in loop.values


def repeated_result(function: Sketch) -> bool:
    """An inner loop, or a slow instruction, that uses nothing which plainly changes in the loop around it."""
    used = {name for block in function.blocks.values() for line in block for name in line.operands}
    for loop in function.loops:
        slow = ([line] for line in loop.lines if line.name in used and _is_slow(line, function.module))
        for part in (*slow, *(child.lines for child in loop.children)):
            if all(loop.varying.isdisjoint(line.operands) for line in part):
                return True
    return False


def _is_slow(line: Line, module: str) -> bool:
    is_call = line.opcode in _CALLS and "()" not in line.text and not _may_write_anywhere(line, module)
    return is_call or _divides_by_a_variable(line) or _SLOW.fullmatch(line.opcode) is not None


def _may_write_anywhere(call: Line, module: str) -> bool:
    """Whether it gives a pointer to another file's function, of whose effects nothing is declared, as with `fread`."""
    callee = re.search(r"@[\w.]+\((?=.*ptr )", call.text)
    declaration = callee and re.search(rf"\ndeclare .*{re.escape(callee[0])}.* (#\d+)", module)
    return bool(declaration and not re.search(rf"\nattributes {declaration[1]} = .*memory\(", module))


def rule(function: Sketch) -> bool:
    """The instructions of a built-in rule. An overflow test's half may be any sum."""

    def follows(line: Line | None, path: list[str]) -> bool:
        if line is None or line.opcode != path[0]:
            return False
        if len(path) == 1 or f", {path[1]}" in line.text:
            return True
        return any(follows(function.values.get(name), path[1:]) for name in line.operands)

    roots = function.values.values()
    has_shape = any(
        all(follows(line, path) for path in shape) for shape in _SHAPES for line in roots if line.opcode == shape[0][0]
    )
    return has_shape or ".with.overflow." in function.text
