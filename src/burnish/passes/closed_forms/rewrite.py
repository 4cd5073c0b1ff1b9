"""Searches for the closed form of one loop or tree, and writes it into a copy of the function."""

from burnish.checker.closed_form import ClosedForm
from burnish.checker.straightline.loops import Lifted, lift_loop, lift_tree
from burnish.checker.witness import Step
from burnish.errors import Unsupported
from burnish.findings import Remark
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.edit import drop_incoming, remove_unreachable, replace_uses
from burnish.ir.model import Block, Instruction
from burnish.ir.types import VOID
from burnish.ir.values import Value
from burnish.pass_manager import Revision
from burnish.rules.rewriting import emit_expression
from burnish.semantics.expressions import Expr, instructions_in
from burnish.superopt.closed_forms import find_closed_forms

#: A closed form must be this many times smaller than a tree, since the target may lack its instructions.
_LEAST_SHRINKING = 4


def propose(cfg: CFG, anchor: Block | Instruction) -> tuple[Revision, Remark] | None:
    """`anchor` is the header of a loop, or the root of a tree."""
    try:
        lifted = lift_loop(cfg, cfg.loop_of[anchor]) if isinstance(anchor, Block) else lift_tree(cfg, anchor)
    except Unsupported:
        return None
    forms = find_closed_forms(lifted.loop) if lifted.loop.outputs else None
    if forms is None:
        return None
    old_size = len(instructions_in(*(output.value for output in lifted.loop.outputs)))
    if isinstance(anchor, Instruction) and old_size < _LEAST_SHRINKING * len(instructions_in(*forms)):
        return None
    what, where = (
        ("loop", loop_position(cfg.loop_of[anchor])) if isinstance(anchor, Block) else ("code", position(anchor))
    )
    spelled = " and ".join(repr(form).replace(repr(lifted.loop.word), "x") for form in forms)
    message = f"this {what} goes through the bits of a word x; it is now {spelled}"
    remark = Remark(
        position=where,
        function=cfg.function.name,
        message=message,
        pass_name="closed-forms",
        applied=True,
        priority=0.5,
    )
    return close(cfg, anchor, lifted, forms), remark


def close(cfg: CFG, anchor: Block | Instruction, lifted: Lifted, forms: list[Expr]) -> Revision:
    target, value_map = cfg.function.copy()
    builder = Builder.before(value_map.instruction(anchor.terminator if isinstance(anchor, Block) else anchor))
    word = builder.freeze(value_map.value(lifted.word))
    values = [emit_expression(builder, form, {lifted.loop.word: word}) for form in forms]
    results: dict[Instruction, Value] = {}
    for result, value in zip(lifted.results, values, strict=False):
        offset = lifted.offsets.get(result)
        results[result] = builder.binary(offset.opcode, value, value_map.value(offset.start)) if offset else value
    gone = cfg.loop_of[anchor].blocks if isinstance(anchor, Block) else {}
    replace_uses(
        target, {value_map.value(old): new for old, new in results.items() if old.block in gone or old is anchor}
    )
    if isinstance(anchor, Block):
        header = value_map.block(anchor)
        for exit in lifted.exits:
            sources = [value_map.block(source) for source in cfg.predecessors[exit] if source in gone]
            copies = [value_map.instruction(phi) for phi in exit.phis]
            arrivals = [
                results.get(phi) or copy.incoming(sources[0]) for phi, copy in zip(exit.phis, copies, strict=True)
            ]
            for source in sources:
                drop_incoming(value_map.block(exit), source)
            for copy, value in zip(copies, arrivals, strict=True):
                copy.add_incoming(value, header)
        exits = list(map(value_map.block, lifted.exits))
        builder.insert(Instruction("br", VOID, values[len(results) :], targets=exits))
        header.instructions = header.instructions[header.instructions.index(word) : -1]
        remove_unreachable(target)
    return Revision([Step(target, ClosedForm(value_map, anchor, results))], [value_map])
